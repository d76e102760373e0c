// The server's own messages.

import type { CallHierarchyItem, Range, SymbolKind } from "vscode-languageclient/node";

export interface Use {
  range: Range;
  text: string;
  match: [number, number];
  roles: string[];
}

export interface Group {
  name: string;
  label: string;
  kind: SymbolKind | null;
  count: number;
  uses: Use[];
}

export interface FileUses {
  uri: string;
  path: string;
  count: number;
  groups: Group[];
}

export interface Section {
  kind: string;
  title: string;
  count: number;
  files: FileUses[];
}

export interface References {
  name: string;
  handle: string;
  summary: string;
  partial: boolean;
  sections: Section[];
}

export interface Filter {
  roles: string[];
  path: string;
  text: string;
}

export interface Step {
  caller: CallHierarchyItem;
  callee: CallHierarchyItem;
  via: string | null;
  uri: string;
  path: string;
  range: Range;
  text: string;
}

export interface CallPaths {
  from: string;
  to: string;
  partial: boolean;
  paths: Step[][];
}

export interface Status {
  partial: boolean;
  indexing: boolean;
  units: number;
  outstanding: number;
  failed: number;
  withErrors: number;
  error: string | null;
}
