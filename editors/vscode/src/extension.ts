// Connects the commands to the server and the views.

import * as vscode from "vscode";
import type * as lsp from "vscode-languageclient/node";
import { registerBadges } from "./badges";
import { findCallPaths } from "./callPaths";
import { clearFilters, filterBy, filterByRole } from "./filters";
import { referencesInput } from "./references";
import { Server } from "./server";
import { chooseAction, createStatusItem } from "./status";
import { showInput } from "./tree";

let active: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const server = (active = new Server());
  const reconsider = () => server.restartIfSettingsChanged();
  context.subscriptions.push(
    server.log,
    createStatusItem(server),
    registerBadges(),
    ...Object.entries(commands(server)).map(([name, run]) => vscode.commands.registerCommand(`xrefd.${name}`, run)),
    vscode.workspace.onDidChangeConfiguration(reconsider),
    vscode.workspace.onDidGrantWorkspaceTrust(reconsider),
    vscode.extensions.onDidChange(reconsider),
  );
  void server.restart();
}

export function deactivate(): Promise<void> | undefined {
  return active?.stop();
}

function commands(server: Server) {
  const findReferences = (location: vscode.Location) => showInput(referencesInput(server, location));
  return {
    findReferences: atCursor(findReferences),
    findReferencesAt: (uri: string, { line, character }: lsp.Position) =>
      findReferences(new vscode.Location(vscode.Uri.parse(uri), new vscode.Position(line, character))),
    findCallPaths: atCursor((location) => findCallPaths(server, location)),
    showCallHierarchy: async () => {
      await server.claimCallHierarchy();
      await vscode.commands.executeCommand("references-view.showCallHierarchy");
    },
    filterByText: () => filterBy("text"),
    filterByPath: () => filterBy("path"),
    filterByRole,
    clearFilters,
    chooseAction,
    restart: () => server.restart(),
    reindex: () => server.request("xrefd/reindex", {}),
    showLog: () => server.log.show(),
  };
}

function atCursor(run: (location: vscode.Location) => Promise<void>): () => Promise<void> | undefined {
  return () => {
    const editor = vscode.window.activeTextEditor;
    return editor && run(new vscode.Location(editor.document.uri, editor.selection.active));
  };
}
