// Starts, stops and asks the language server.

import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";
import { explainMissing, findExecutable } from "./executable";
import type { Status } from "./protocol";
import { readSettings, type Settings } from "./settings";
import { plain, showError } from "./text";

const DOCUMENTS = ["c", "cpp"].map((language) => ({ scheme: "file", language }));

export class Server {
  readonly log = vscode.window.createOutputChannel("xrefd", { log: true });
  private readonly statusEmitter = new vscode.EventEmitter<Status | undefined>();
  private readonly changeEmitter = new vscode.EventEmitter<void>();
  /** Undefined once the server has stopped. */
  readonly onStatus = this.statusEmitter.event;
  /** Earlier answers may be out of date. */
  readonly onIndexChanged = this.changeEmitter.event;
  private client: lsp.LanguageClient | undefined;
  private settings: Settings | undefined;
  private turn = Promise.resolve();
  private wasIndexing = false;

  /** Restarts are queued, so that two in quick succession leave one server. */
  restart(): Promise<void> {
    const settings = (this.settings = readSettings());
    this.turn = this.turn.then(() => this.stop()).then(() => this.start(settings)).catch(showError);
    return this.turn;
  }

  restartIfSettingsChanged(): void {
    if (JSON.stringify(readSettings()) !== JSON.stringify(this.settings)) {
      void this.restart();
    }
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    // If it does not stop in time, the client kills it.
    await client?.dispose().catch((error: unknown) => this.log.warn(String(error)));
  }

  async request<T>(method: string, params: object, token?: vscode.CancellationToken): Promise<T> {
    const client = await this.running();
    return token ? client.sendRequest<T>(method, params, token) : client.sendRequest<T>(method, params);
  }

  /** VS Code takes a call hierarchy from the provider that was registered last. */
  async claimCallHierarchy(): Promise<void> {
    const client = await this.running();
    if (this.settings?.isBeside && client.initializeResult) {
      const feature = client.getFeature(lsp.CallHierarchyPrepareRequest.method);
      feature.clear();
      feature.initialize(client.initializeResult.capabilities, DOCUMENTS);
    }
  }

  private async running(): Promise<lsp.LanguageClient> {
    await this.turn;
    if (!this.client?.isRunning()) {
      throw new Error('the server is not running. Try "xrefd: Restart the Server".');
    }
    return this.client;
  }

  private async start(settings: Settings): Promise<void> {
    const command = findExecutable(settings.path);
    if (!command) {
      this.statusEmitter.fire(undefined);
      void explainMissing(settings.path);
      return;
    }
    const program = { command, args: ["serve", ...settings.arguments] };
    const client = (this.client = new lsp.LanguageClient("xrefd", program, this.options(settings)));
    client.onNotification("xrefd/status", (status: Status) => this.receiveStatus(status));
    client.onNotification(lsp.ShowMessageNotification.type, showMessage);
    client.onDidChangeState(({ newState }) => this.receiveState(newState));
    client.registerFeature(WITHOUT_PROGRESS);
    this.log.info(`Starting ${command} ${program.args.join(" ")}`);
    await client.start();
  }

  private options(settings: Settings): lsp.LanguageClientOptions {
    return {
      documentSelector: DOCUMENTS,
      outputChannel: this.log,
      revealOutputChannelOn: lsp.RevealOutputChannelOn.Never,
      initializationOptions: { disabledFeatures: settings.disabledFeatures, codeLensCommand: "xrefd.findReferencesAt" },
      middleware: {
        didSave: async (document, next) => {
          await next(document);
          this.changeEmitter.fire();
        },
        didChange: async (event, next) => {
          await next(event);
          // A reload from disk moves lines, and may come after the index has caught up.
          if (!event.document.isDirty) {
            this.changeEmitter.fire();
          }
        },
        provideHover: async (document, position, token, next) => {
          const hover = await next(document, position, token);
          return hover && settings.isBeside ? withoutSignature(hover) : hover;
        },
      },
    };
  }

  private receiveState(state: lsp.State): void {
    void vscode.commands.executeCommand("setContext", "xrefd.running", state === lsp.State.Running);
    if (state === lsp.State.Stopped) {
      this.statusEmitter.fire(undefined);
    }
  }

  private receiveStatus(status: Status): void {
    this.statusEmitter.fire(status);
    if (this.wasIndexing && !status.indexing) {
      this.changeEmitter.fire();
    }
    this.wasIndexing = status.indexing;
  }
}

// The status item shows progress, and the standard kind would stand next to it.
const WITHOUT_PROGRESS: lsp.StaticFeature = {
  fillClientCapabilities: (capabilities) => delete capabilities.window?.workDoneProgress,
  initialize: () => {},
  getState: () => ({ kind: "static" }),
  clear: () => {},
};

/** The other server shows the signature and the comment, which end at the first rule. */
function withoutSignature(hover: vscode.Hover): vscode.Hover {
  const rule = "\n\n---\n\n";
  const text = hover.contents.map((part) => (typeof part === "string" ? part : part.value)).join("");
  return new vscode.Hover(new vscode.MarkdownString(text.split(rule).slice(1).join(rule)), hover.range);
}

function showMessage({ type, message }: lsp.ShowMessageParams): void {
  if (type === lsp.MessageType.Error) {
    void vscode.window.showErrorMessage(plain(message));
  } else if (type === lsp.MessageType.Warning) {
    void vscode.window.showWarningMessage(plain(message));
  } else {
    void vscode.window.showInformationMessage(plain(message));
  }
}
