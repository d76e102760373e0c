// Turns an answer to xrefd/references into rows: section, file, function, line.

import * as path from "node:path";
import * as vscode from "vscode";
import { badgeUri } from "./badges";
import type { FileUses, Group, Section, Use } from "./protocol";
import { figure } from "./text";
import type { Row } from "./tree";

// With more uses than this, a list of files or functions is easier to browse than a list of lines.
const MOST_UNFOLDED = 300;
// How many characters may stand before the match. A side bar starts out about 30 wide.
const LEAD = 16;
const LEAD_AFTER_NAME = 12;

export function sectionRow(section: Section): Row {
  const isOpen = section.count <= MOST_UNFOLDED || section.files.length === 1;
  return {
    key: section.kind,
    item: () => ({ label: section.title, description: figure(section.count) }),
    children: section.files.map((file) => fileRow(file, isOpen, section.kind === "declarations")),
    isOpen: true,
  };
}

function fileRow(file: FileUses, isOpen: boolean, isFlat: boolean): Row {
  const folder = path.posix.dirname(file.path);
  return {
    key: file.uri,
    item: () => ({
      resourceUri: vscode.Uri.parse(file.uri),
      iconPath: vscode.ThemeIcon.File,
      label: path.posix.basename(file.path),
      description: figure(file.count) + (folder === "." ? "" : ` · ${folder}`),
      tooltip: file.path,
    }),
    children: file.groups.flatMap((group) => (isFlat ? useRows(file, group) : groupRow(file, group))),
    isOpen,
  };
}

function groupRow(file: FileUses, group: Group): Row {
  const [first] = group.uses;
  if (first && group.count === 1) {
    const item = () => ({
      ...useItem(file, group, first),
      label: labelOf(`${group.label} · `, first, LEAD_AFTER_NAME),
      iconPath: iconOf(group),
    });
    return { key: group.name, item, place: { uri: file.uri, range: first.range } };
  }
  return {
    key: group.name,
    item: () => ({ label: group.label, description: figure(group.count), iconPath: iconOf(group), tooltip: group.name }),
    children: useRows(file, group),
    isOpen: file.count <= MOST_UNFOLDED,
  };
}

function useRows(file: FileUses, group: Group): Row[] {
  return group.uses.map((use) => ({
    key: "use",
    item: () => useItem(file, group, use),
    place: { uri: file.uri, range: use.range },
  }));
}

function useItem(file: FileUses, group: Group, use: Use): vscode.TreeItem {
  const line = use.range.start.line + 1;
  return {
    label: labelOf("", use, LEAD),
    description: `:${line}`,
    resourceUri: badgeUri(use.roles),
    iconPath: new vscode.ThemeIcon("blank"),
    tooltip: [`${file.path}:${line}`, group.name, use.roles.join(", "), use.text].filter(Boolean).join("\n"),
  };
}

function labelOf(prefix: string, { text, match: [start, end] }: Use, lead: number): vscode.TreeItemLabel {
  const before = prefix + shortened(text.slice(0, start), lead);
  return { label: before + text.slice(start), highlights: [[before.length, before.length + end - start]] };
}

/** The end of the text, without a broken word. */
function shortened(text: string, most: number): string {
  const characters = [...text];
  return characters.length > most ? `…${characters.slice(-most).join("").replace(/^\w*\s*/, "")}` : text;
}

function iconOf(group: Group): vscode.ThemeIcon {
  // LSP counts kinds from 1, and VS Code from 0.
  const kind = ((group.kind && vscode.SymbolKind[group.kind - 1]) || "Namespace").toLowerCase();
  return new vscode.ThemeIcon(`symbol-${kind}`, new vscode.ThemeColor(`symbolIcon.${kind}Foreground`));
}
