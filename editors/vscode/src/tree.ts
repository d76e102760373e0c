// A tree of rows, shown in VS Code's own References view, which brings F4, history and highlights in the editor.

import * as vscode from "vscode";
import type * as lsp from "vscode-languageclient/node";
import { figure, plain } from "./text";

export interface Place {
  uri: string;
  range: lsp.Range;
}

export interface Row {
  /** Names the row among its siblings, so that it stays open or shut across a refresh. */
  key: string;
  /** Called only for the rows that VS Code asks for. */
  item: () => vscode.TreeItem;
  place?: Place;
  children?: Row[];
  isOpen?: boolean;
}

interface Node {
  row: Row;
  id: string;
  parent: Node | undefined;
  children: Node[];
}

type Stop = Node & { row: { place: Place } };

/** `SymbolTreeInput` of the built-in extension vscode.references-view. */
export interface Input {
  title: string;
  contextValue: string;
  location: vscode.Location;
  resolve: () => Promise<Tree | undefined>;
  with(location: vscode.Location): Input;
}

// VS Code makes all the children of a row at once, and stalls on tens of thousands.
const PAGE_SIZE = 1000;

export async function showInput(input: Input): Promise<void> {
  const view = vscode.extensions.getExtension<{ setInput(input: Input): void }>("vscode.references-view");
  if (!view) {
    throw new Error('the built-in extension "Reference Search View" is disabled.');
  }
  // The view selects the nearest row only if it is visible by then, and a quick answer would get there first.
  const resolve = async () => {
    const [tree] = await Promise.all([input.resolve(), vscode.commands.executeCommand("references-view.tree.focus")]);
    return tree;
  };
  (await view.activate()).setInput({ ...input, resolve });
}

export function paramsAt({ uri, range: { start } }: vscode.Location): lsp.TextDocumentPositionParams {
  return { textDocument: { uri: uri.toString() }, position: { line: start.line, character: start.character } };
}

/** `SymbolTreeModel` of the same extension. */
export class Tree implements vscode.TreeDataProvider<Node> {
  private static editions = 0;
  readonly provider = this;
  readonly navigation = this;
  readonly highlights = this;
  message = "";
  private readonly emitter = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.emitter.event;
  private edition = 0;
  private roots: Node[] = [];
  private stops: Stop[] = [];

  /** The view calls `dispose` when it moves on to another result. */
  constructor(readonly dispose: () => void = () => {}) {}

  show(message: string, rows: Row[], { keepFolds = false } = {}): void {
    this.edition = keepFolds ? this.edition : ++Tree.editions;
    this.message = plain(message);
    this.stops = [];
    this.roots = this.nodesOf(rows, undefined);
    this.emitter.fire(undefined);
  }

  private nodesOf(rows: Row[], parent: Node | undefined): Node[] {
    const seen = new Map<string, number>();
    return (rows.length > PAGE_SIZE ? pages(rows) : rows).map((row) => {
      const repeat = seen.get(row.key) ?? 0;
      seen.set(row.key, repeat + 1);
      const node: Node = { row, id: `${parent?.id ?? this.edition}/${row.key}#${repeat}`, parent, children: [] };
      if (isStop(node)) {
        this.stops.push(node);
      }
      node.children = row.children ? this.nodesOf(row.children, node) : [];
      return node;
    });
  }

  getChildren(node?: Node): Node[] {
    return node ? node.children : this.roots;
  }

  getParent(node: Node): Node | undefined {
    return node.parent;
  }

  getTreeItem({ row, id, children }: Node): vscode.TreeItem {
    const { None, Expanded, Collapsed } = vscode.TreeItemCollapsibleState;
    const collapsibleState = children.length ? (row.isOpen ? Expanded : Collapsed) : None;
    return { ...row.item(), id, collapsibleState, command: row.place && opening(row.place) };
  }

  nearest(uri: vscode.Uri, position: vscode.Position): Node | undefined {
    const distance = (stop: Stop) => Math.abs(stop.row.place.range.start.line - position.line);
    return this.stopsIn(uri).sort((a, b) => distance(a) - distance(b))[0] ?? this.stops[0];
  }

  next(from: Node): Node {
    return this.stopAfter(from, isStop(from) ? 1 : 0);
  }

  previous(from: Node): Node {
    return this.stopAfter(from, -1);
  }

  location(node: Node): vscode.Location | undefined {
    return node.row.place && locationOf(node.row.place);
  }

  getEditorHighlights(_selected: Node, uri: vscode.Uri): vscode.Range[] {
    return this.stopsIn(uri).map((stop) => rangeOf(stop.row.place));
  }

  private stopAfter(from: Node, step: number): Node {
    const index = this.stops.findIndex(({ id }) => id === from.id || id.startsWith(`${from.id}/`));
    return this.stops.at((index + step) % this.stops.length) ?? from;
  }

  private stopsIn(uri: vscode.Uri): Stop[] {
    // The server may escape a URI differently.
    const spellings = new Set(this.stops.map((stop) => stop.row.place.uri));
    const same = [...spellings].filter((spelling) => vscode.Uri.parse(spelling).toString() === uri.toString());
    return this.stops.filter((stop) => same.includes(stop.row.place.uri));
  }
}

function isStop(node: Node): node is Stop {
  return node.row.place !== undefined;
}

function pages(rows: Row[]): Row[] {
  return Array.from({ length: Math.ceil(rows.length / PAGE_SIZE) }, (_, number) => {
    const start = number * PAGE_SIZE;
    const children = rows.slice(start, start + PAGE_SIZE);
    const label = `${figure(start + 1)} to ${figure(start + children.length)}`;
    return { key: "page", item: () => ({ label }), children };
  });
}

function rangeOf({ range: { start, end } }: Place): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}

function locationOf(place: Place): vscode.Location {
  return new vscode.Location(vscode.Uri.parse(place.uri), rangeOf(place));
}

function opening(place: Place): vscode.Command {
  const { uri, range } = locationOf(place);
  return { title: "Open", command: "vscode.open", arguments: [uri, { selection: range.with({ end: range.start }) }] };
}
