// One search for references: its filter, and keeping its tree up to date.

import * as vscode from "vscode";
import type { Filter, References } from "./protocol";
import { sectionRow } from "./referenceRows";
import type { Server } from "./server";
import { showError, withPartialNote } from "./text";
import { type Input, paramsAt, Tree } from "./tree";

export const NO_FILTER: Filter = { roles: [], path: "", text: "" };

export function referencesInput(server: Server, location: vscode.Location): Input {
  return {
    title: "References",
    contextValue: "xrefd.references",
    location,
    resolve: () => new Search(server, location).start(),
    with: (moved) => referencesInput(server, moved),
  };
}

export class Search {
  static current: Search | undefined;
  filter = NO_FILTER;
  private readonly tree = new Tree(() => this.end());
  private listener: vscode.Disposable | undefined;
  private asking: vscode.CancellationTokenSource | undefined;
  private shown: { answer: References; filter: Filter } | undefined;

  constructor(
    private readonly server: Server,
    private readonly location: vscode.Location,
  ) {}

  async start(): Promise<Tree | undefined> {
    Search.current?.end();
    Search.current = this;
    await this.refresh();
    if (!this.shown || Search.current !== this) {
      return undefined;
    }
    this.listener = this.server.onIndexChanged(() => void this.refresh());
    if (this.shown.answer.partial) {
      void this.refresh(); // indexing may have ended before the listener was there
    }
    return this.tree;
  }

  narrow(change: Partial<Filter>): void {
    this.filter = { ...this.filter, ...change };
    void this.refresh();
  }

  private end(): void {
    this.listener?.dispose();
    this.asking?.cancel();
    if (Search.current === this) {
      Search.current = undefined;
    }
  }

  private async refresh(): Promise<void> {
    this.asking?.cancel();
    const { token } = (this.asking = new vscode.CancellationTokenSource());
    const { textDocument, position } = paramsAt(this.location);
    // After an edit, some other name may stand at the position.
    const subject = this.shown ? { handle: this.shown.answer.handle } : { position };
    const params = { textDocument, ...subject, ...this.filter };
    try {
      const answer = await this.server.request<References | null>("xrefd/references", params, token);
      if (!token.isCancellationRequested) {
        this.show(answer);
      }
    } catch (error) {
      if (!token.isCancellationRequested) {
        showError(error);
      }
    }
  }

  private show(answer: References | null): void {
    if (!answer) {
      this.tree.show(`${this.shown?.answer.name} is no longer in the index.`, []);
      return;
    }
    const conditions = describe(this.filter);
    const message = withPartialNote(`${answer.name}: ${answer.summary}${conditions}`, answer.partial);
    this.tree.show(message, answer.sections.map(sectionRow), { keepFolds: this.filter === this.shown?.filter });
    this.shown = { answer, filter: this.filter };
    void vscode.commands.executeCommand("setContext", "xrefd.filtered", conditions !== "");
  }
}

function describe({ roles, path, text }: Filter): string {
  const conditions = [roles.length && `role: ${roles.join(" or ")}`, path && `path: ${path}`, text && `text: ${text}`];
  return conditions.some(Boolean) ? ` (${conditions.filter(Boolean).join(", ")})` : "";
}
