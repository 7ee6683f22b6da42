/** The files that are open. Each edit is saved after a pause, over the version that was read. */

import { create } from "zustand";
import { ApiError, failedWith, get, send } from "../api/client";
import type { Draft } from "../api/shapes";
import { type Flow, parseFlow } from "../flow/model";

/** A flow that cannot be drawn, as after a conflict in git, stays text. */
export type Content = string | Flow;

export interface Stored {
  content: Content;
  version: string;
}

export interface OpenDocument {
  content: Content;
  stored: Stored;
  /** Someone else saved over `stored`, or deleted the file. */
  conflict?: Stored | "deleted";
  error?: Error;
}

interface FileText {
  kind: string;
  text: string;
  version: string;
}

const PAUSE = 600;
const RETRY = 3000;

export const useDocuments = create<Record<string, OpenDocument>>(() => ({}));

export const isUnsaved = ({ content, stored }: OpenDocument) => content !== stored.content;

export const useUnsaved = () => useDocuments((all) => Object.values(all).some(isUnsaved));

export const addressOf = (path: string) =>
  `files/${path.split("/").map(encodeURIComponent).join("/")}`;

const unsaved = (among = (_path: string) => true) =>
  Object.entries(useDocuments.getState()).filter(([path, each]) => among(path) && isUnsaved(each));

/** A check runs the project's Python, so half-typed Python waits until its author saves it. */
export const savesItself = (path: string) => !path.endsWith(".py");

export const draft = (): Draft => ({
  files: Object.fromEntries(unsaved(savesItself).map(([path, { content }]) => [path, content])),
});

function update(path: string, change: Partial<OpenDocument>) {
  useDocuments.setState((all) => (all[path] ? { [path]: { ...all[path], ...change } } : all));
}

async function read(path: string): Promise<Stored> {
  const { kind, text, version } = await get<FileText>(addressOf(path));
  return { content: (kind === "flow" && parseFlow(text)) || text, version };
}

/** Reads a file, or reads it again. Edits made meanwhile are kept. */
export async function open(path: string) {
  const before = useDocuments.getState()[path];
  const stored = await read(path);
  const now = useDocuments.getState()[path];
  if (now !== before || (now && (isUnsaved(now) || now.stored.version === stored.version))) return;
  useDocuments.setState({ [path]: { content: stored.content, stored } });
}

export function close(path: string) {
  const { [path]: _, ...others } = useDocuments.getState();
  useDocuments.setState(others, true);
}

let pause: ReturnType<typeof setTimeout>;

function saveAfter(milliseconds: number) {
  clearTimeout(pause);
  // A failure is kept on its document, and shown there.
  pause = setTimeout(() => saveAll(savesItself).catch(() => {}), milliseconds);
}

export function edit(path: string, content: Content) {
  update(path, { content });
  saveAfter(PAUSE);
}

async function write(path: string, content: Content, over: string | null) {
  try {
    const body = { text: content, version: over };
    const { version } = await send<FileText>("PUT", addressOf(path), body);
    update(path, { stored: { content, version }, conflict: undefined, error: undefined });
  } catch (error) {
    if (failedWith(error, "stale-version")) update(path, { conflict: await newer(path) });
    else update(path, { error: error as Error });
    if (!(error instanceof ApiError) || error.status === 401) saveAfter(RETRY);
    throw error;
  }
}

const newer = (path: string) =>
  read(path).catch((error) => {
    if (error instanceof ApiError && error.status === 404) return "deleted" as const;
    throw error;
  });

let saving: Promise<unknown> = Promise.resolve();

/** Saves take turns, since each must name the version that the one before it made. */
export function saveAll(among?: (path: string) => boolean): Promise<unknown> {
  const writeAll = async () => {
    const writes = unsaved(among).map(([path, { content, stored }]) =>
      write(path, content, stored.version),
    );
    await Promise.allSettled(writes);
    await Promise.all(writes);
  };
  saving = saving.then(writeAll, writeAll);
  return saving;
}

/** Ends a conflict by saving `content` over the other person's version. */
export function settle(path: string, content: Content, theirs: Stored | "deleted") {
  update(path, { content });
  return write(path, content, theirs === "deleted" ? null : theirs.version);
}

export function takeTheirs(path: string, theirs: Stored | "deleted") {
  if (theirs === "deleted") close(path);
  else useDocuments.setState({ [path]: { content: theirs.content, stored: theirs } });
}

addEventListener("beforeunload", (event) => {
  if (unsaved().length) event.preventDefault();
});
