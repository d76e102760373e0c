// The item in the status bar.

import * as vscode from "vscode";
import type { Status } from "./protocol";
import type { Server } from "./server";
import { counted, figure, plain } from "./text";

const ACTIONS = [
  { label: "Show the Log", command: "xrefd.showLog" },
  { label: "Restart the Server", command: "xrefd.restart" },
  { label: "Rebuild the Index", command: "xrefd.reindex" },
];

export function createStatusItem(server: Server): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Left);
  item.name = "xrefd";
  item.command = "xrefd.chooseAction";
  const listener = server.onStatus((status) => {
    item.text = label(status);
    item.tooltip = status ? plain(explanation(status)) : "The server is not running.";
    item.backgroundColor = !status || status.error ? new vscode.ThemeColor("statusBarItem.errorBackground") : undefined;
    item.show();
  });
  return vscode.Disposable.from(item, listener);
}

export async function chooseAction(): Promise<void> {
  const action = await vscode.window.showQuickPick(ACTIONS, { placeHolder: "xrefd" });
  if (action) {
    await vscode.commands.executeCommand(action.command);
  }
}

function label(status: Status | undefined): string {
  if (!status || status.error) {
    return `$(error) xrefd: ${status ? "cannot index" : "stopped"}`;
  }
  const notes = [
    status.indexing && (status.outstanding ? `${figure(status.outstanding)} to index` : "scanning"),
    status.failed && `${figure(status.failed)} failed`,
    status.withErrors && `${figure(status.withErrors)} with errors`,
  ].filter(Boolean);
  const icon = status.indexing ? "sync~spin" : notes.length ? "warning" : "check";
  return `$(${icon}) xrefd${notes.length ? ": " : ""}${notes.join(", ")}`;
}

function explanation(status: Status): string {
  const advice = status.failed + status.withErrors ? ' Some uses may be missing: run "xrefd status" to see why.' : "";
  return status.error ?? `The project has ${counted(status.units, "unit")}.${advice}`;
}
