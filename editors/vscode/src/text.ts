// Wording that several views share.

import * as vscode from "vscode";

/** Messages draw `$(name)` as an icon and `[a](b)` as a link, and have no escape. A zero-width space breaks both. */
export function plain(text: string): string {
  return text.replace(/([$\]])\(/g, "$1\u200b(");
}

export function figure(count: number): string {
  return count.toLocaleString("en-US");
}

export function counted(count: number, noun: string): string {
  return `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function withPartialNote(message: string, isPartial: boolean): string {
  return isPartial ? `${message}. Partial: indexing is not finished.` : message;
}

export function showError(error: unknown): void {
  void vscode.window.showErrorMessage(plain(`xrefd: ${error instanceof Error ? error.message : String(error)}`));
}
