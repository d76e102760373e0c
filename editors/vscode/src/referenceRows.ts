// Turns an answer to xrefd/references into rows: section, file, function, line.

import * as path from "node:path";
import * as vscode from "vscode";
import { badgeUri } from "./badges";
import type { FileUses, Group, Section, Use } from "./protocol";
import { figure } from "./text";
import type { Row } from "./tree";

// With more uses than this, a list of files or functions is easier to browse than a list of lines.
const MOST_UNFOLDED = 300;
// How much of a line may stand between a function's name and the match.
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
    const item = () => ({ ...useItem(file, group, first), label: labelWithName(group, first), iconPath: iconOf(group) });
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
    label: { label: use.text, highlights: [use.match] },
    description: `:${line}`,
    resourceUri: badgeUri(use.roles),
    iconPath: new vscode.ThemeIcon("blank"),
    tooltip: [`${file.path}:${line}`, group.name, use.roles.join(", "), use.text].filter(Boolean).join("\n"),
  };
}

function labelWithName(group: Group, { text, match: [start, end] }: Use): vscode.TreeItemLabel {
  const lead = [...text.slice(0, start)];
  const kept = lead.length > LEAD_AFTER_NAME ? ["…", ...lead.slice(1 - LEAD_AFTER_NAME)] : lead;
  const before = `${group.label} · ${kept.join("")}`;
  return { label: before + text.slice(start), highlights: [[before.length, before.length + end - start]] };
}

function iconOf(group: Group): vscode.ThemeIcon {
  // LSP counts kinds from 1, and VS Code from 0.
  const kind = group.kind ? vscode.SymbolKind[group.kind - 1] : undefined;
  return new vscode.ThemeIcon(`symbol-${(kind ?? "Namespace").replace(/\B[A-Z]/g, "-$&").toLowerCase()}`);
}
