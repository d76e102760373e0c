// What the server is started with, given the settings and the other extensions.

import * as vscode from "vscode";

export interface Settings {
  path: string;
  arguments: string[];
  isBeside: boolean;
  disabledFeatures: string[];
  isTrusted: boolean;
}

// VS Code merges every server's answers to these. For type hierarchy it asks whichever server started last.
const LEFT_TO_THE_OTHER_SERVER = [
  "declarationProvider",
  "definitionProvider",
  "documentHighlightProvider",
  "documentSymbolProvider",
  "implementationProvider",
  "referencesProvider",
  "typeDefinitionProvider",
  "typeHierarchyProvider",
  "workspaceSymbolProvider",
];

export function readSettings(): Settings {
  const own = vscode.workspace.getConfiguration("xrefd");
  const choice = own.get<string>("besideAnotherServer");
  const isBeside = choice === "yes" || (choice !== "no" && hasAnotherServer());
  return {
    path: own.get<string>("path") || "xrefd",
    arguments: own.get<string[]>("arguments", []),
    isBeside,
    disabledFeatures: [...(isBeside ? LEFT_TO_THE_OTHER_SERVER : []), ...(own.get("codeLens") ? [] : ["codeLensProvider"])],
    isTrusted: vscode.workspace.isTrusted,
  };
}

function hasAnotherServer(): boolean {
  const all = vscode.workspace.getConfiguration();
  const isInstalled = (id: string) => vscode.extensions.getExtension(id) !== undefined;
  const engine = String(all.get("C_Cpp.intelliSenseEngine")).toLowerCase();
  return (
    (isInstalled("llvm-vs-code-extensions.vscode-clangd") && all.get("clangd.enable") !== false) ||
    (isInstalled("ms-vscode.cpptools") && engine !== "disabled")
  );
}
