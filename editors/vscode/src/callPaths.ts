// "Call paths from here to…": each chain of calls, with its call sites beneath.

import * as vscode from "vscode";
import type { CallPaths, Step } from "./protocol";
import type { Server } from "./server";
import { counted, showError, withPartialNote } from "./text";
import { type Input, paramsAt, type Row, showInput, Tree } from "./tree";

export async function findCallPaths(server: Server, location: vscode.Location): Promise<void> {
  const to = await vscode.window.showInputBox({ prompt: "The function to reach, by its plain or qualified name" });
  if (to?.trim()) {
    await showInput(pathsInput(server, location, to));
  }
}

function pathsInput(server: Server, location: vscode.Location, to: string): Input {
  return {
    title: "Call Paths",
    contextValue: "xrefd.callPaths",
    location,
    resolve: () =>
      server
        .request<CallPaths>("xrefd/callPaths", { ...paramsAt(location), to })
        .then(treeOf, (error: unknown) => void showError(error)),
    with: (moved) => pathsInput(server, moved, to),
  };
}

function treeOf({ from, to, paths, partial }: CallPaths): Tree {
  const tree = new Tree();
  tree.show(withPartialNote(`${counted(paths.length, "path")} from ${from} to ${to}`, partial), paths.map(pathRow));
  return tree;
}

function pathRow(steps: Step[]): Row {
  const label = [steps[0]?.caller.name, ...steps.map((step) => step.callee.name)].join(" → ");
  const item = () => ({ label, description: counted(steps.length, "call") });
  return { key: "path", item, children: steps.map(stepRow), isOpen: true };
}

function stepRow(step: Step): Row {
  const where = `${step.path}:${step.range.start.line + 1}`;
  return {
    key: "step",
    item: () => ({
      label: `${step.caller.name} → ${step.callee.name}`,
      description: step.via ? `via ${step.via} · ${where}` : where,
      iconPath: new vscode.ThemeIcon("call-outgoing"),
      tooltip: `${where}\n${step.text}`,
    }),
    place: step,
  };
}
