import { type Diagnostic, withHint } from "./shapes";

const STORED = "tidegate.token";

export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly diagnostics: Diagnostic[],
  ) {
    const [first] = diagnostics;
    super(first ? withHint(first) : `the server answered ${status}`);
  }
}

export const failedWith = (error: unknown, code: string): error is ApiError =>
  error instanceof ApiError && error.diagnostics.some((each) => each.code === code);

/** Keeps the token that a sign-in link carries, and takes it out of the address. */
export function adoptToken() {
  const token = new URLSearchParams(location.search).get("token");
  if (token === null) return;
  localStorage.setItem(STORED, token);
  history.replaceState(null, "", location.pathname + location.hash);
}

export function signOut() {
  localStorage.removeItem(STORED);
  location.assign("login");
}

/** Whoever stays, to keep unsaved edits, is not asked again, and can sign in from another tab. */
let turnedAway = false;

async function request(method: string, path: string, body?: unknown, signal?: AbortSignal) {
  const response = await fetch(`api/${path}`, {
    method,
    signal,
    body: body === undefined ? undefined : JSON.stringify(body),
    headers: {
      authorization: `Bearer ${localStorage.getItem(STORED) ?? ""}`,
      "content-type": "application/json",
    },
  }).catch(() => {
    throw new Error("the server does not answer");
  });
  if (response.status === 401 && !turnedAway) {
    turnedAway = true;
    location.assign("login");
  }
  if (response.ok) return response;
  const failure = await response.json().catch(() => ({}));
  throw new ApiError(response.status, failure.diagnostics ?? []);
}

/** A BIGINT that a number would round stays as its digits. */
const exact = (_key: string, value: unknown, { source = "" } = {}) =>
  !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? source : value;

export async function send<Answer>(
  method: "GET" | "POST" | "PUT" | "DELETE",
  path: string,
  body?: unknown,
  signal?: AbortSignal,
): Promise<Answer> {
  const response = await request(method, path, body, signal);
  return response.status === 204 ? (undefined as Answer) : JSON.parse(await response.text(), exact);
}

export const get = <Answer>(path: string, signal?: AbortSignal) =>
  send<Answer>("GET", path, undefined, signal);

export const post = <Answer>(path: string, body: unknown = {}, signal?: AbortSignal) =>
  send<Answer>("POST", path, body, signal);

/** Posts `body`, and hands the answer to the browser as a file. */
export async function download(path: string, body: unknown, name: string) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await request("POST", path, body)).blob());
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}
