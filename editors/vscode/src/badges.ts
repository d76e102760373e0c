// Role badges. They are file decorations, which stay at the right edge however long the row is.

import * as vscode from "vscode";

const SCHEME = "xrefd-roles";
const LETTERS = new Map([
  ["write", "W"],
  ["call", "C"],
  ["address", "&"],
  ["implicit", "I"],
  ["macro", "M"],
]);

export function badgeUri(roles: string[]): vscode.Uri {
  return vscode.Uri.from({ scheme: SCHEME, path: `/${roles.join(",")}` });
}

export function registerBadges(): vscode.Disposable {
  return vscode.window.registerFileDecorationProvider({
    provideFileDecoration: (uri) => (uri.scheme === SCHEME ? badge(uri.path.slice(1).split(",")) : undefined),
  });
}

function badge(roles: string[]): vscode.FileDecoration | undefined {
  // VS Code refuses more than two characters.
  const letters = roles.map((role) => LETTERS.get(role) ?? "").join("").slice(0, 2);
  const color = roles.includes("write") ? new vscode.ThemeColor("list.warningForeground") : undefined;
  return letters ? new vscode.FileDecoration(letters, undefined, color) : undefined;
}
