// Finds the xrefd program.

import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { plain } from "./text";

export function findExecutable(name: string): string | undefined {
  return candidates(name.replace(/^~(?=\/)/, () => os.homedir())).find(isExecutable);
}

export async function explainMissing(name: string): Promise<void> {
  const message = `Cannot find "${name}". Install xrefd with "pipx install ." in a clone of its repository, or set xrefd.path.`;
  const choice = await vscode.window.showErrorMessage(plain(message), "Open Settings", "Try Again");
  if (choice === "Open Settings") {
    await vscode.commands.executeCommand("workbench.action.openSettings", "xrefd.path");
  } else if (choice) {
    await vscode.commands.executeCommand("xrefd.restart");
  }
}

function candidates(name: string): string[] {
  if (path.isAbsolute(name)) {
    return [name];
  }
  if (path.basename(name) !== name) {
    const folders = vscode.workspace.isTrusted ? (vscode.workspace.workspaceFolders ?? []) : [];
    return folders.map((folder) => path.resolve(folder.uri.fsPath, name));
  }
  // pipx installs to ~/.local/bin, which a desktop launcher's PATH often lacks.
  const folders = [...(process.env.PATH ?? "").split(path.delimiter), path.join(os.homedir(), ".local", "bin")];
  // A relative entry would be looked up in the workspace.
  return folders.filter((folder) => path.isAbsolute(folder)).map((folder) => path.join(folder, name));
}

function isExecutable(file: string): boolean {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}
