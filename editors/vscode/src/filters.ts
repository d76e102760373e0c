// The prompts that narrow the current search.

import * as vscode from "vscode";
import { NO_FILTER, Search } from "./references";

const ROLES = [
  { label: "read", description: "y = x" },
  { label: "write", description: "x = 1" },
  { label: "call", description: "f()" },
  { label: "address", description: "&x, or a function named without a call" },
  { label: "implicit", description: "a constructor or conversion that no name spells" },
];
const PROMPTS = {
  text: "Text in the line or in the function's name",
  path: "Part of a path, or a pattern such as *.h. Start with ! to leave those files out",
};

/** The tree follows each keystroke, and Escape undoes them. */
export async function filterBy(field: "text" | "path"): Promise<void> {
  const search = Search.current;
  if (!search) {
    return;
  }
  const before = search.filter[field];
  const apply = (value: string) => void (value === search.filter[field] || search.narrow({ [field]: value }));
  apply((await vscode.window.showInputBox({ prompt: PROMPTS[field], value: before, validateInput: apply })) ?? before);
}

export async function filterByRole(): Promise<void> {
  const search = Search.current;
  const items = ROLES.map((role) => ({ ...role, picked: search?.filter.roles.includes(role.label) }));
  const picked = await vscode.window.showQuickPick(items, { canPickMany: true, placeHolder: "Show only these roles" });
  if (picked) {
    search?.narrow({ roles: picked.map((role) => role.label) });
  }
}

export function clearFilters(): void {
  Search.current?.narrow(NO_FILTER);
}
