/** The process around the engine: its variables, its network, its modules, its log and its database. */

import { AsyncLocalStorage } from "node:async_hooks";
import module from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";

import { tell } from "./channel.mjs";
import { run } from "./run.mjs";

const FIXED =
  /^(HAJER_(API_KEY|OTLP_ENDPOINT|EVAL_.*)|PROMPTFOO_(CONFIG_DIR|LOG_DIR|TRACING_ENABLED|OTEL_LOCAL_EXPORT|DISABLE_(TELEMETRY|UPDATE|SHARING)))$/i;

/** Whether a variable keeps the value that the command gave it, whatever a .env or an `env:` block says. @param {string} name */
function isFixed(name) {
  return FIXED.test(name);
}

/** @type {Record<string, string>} The keys that a .env gave. The app may read that file itself, so they are redacted. */
export const withheld = {};

/** @param {string} name @param {string} value From a .env. */
export function mayLoad(name, value) {
  if (/^HAJER_API_KEY$/i.test(name)) withheld[`HAJER_${Object.keys(withheld).length}_API_KEY`] = value;
  return !isFixed(name);
}

/** @param {(name: string, fallback?: string) => string | undefined} read @param {string} name @param {string} [fallback] */
export function readVariable(read, name, fallback) {
  if (isFixed(name)) return process.env[name] ?? fallback;
  if (run.options.terminal && /^PROMPTFOO_(EVAL_TIMEOUT|MAX_EVAL_TIME)_MS$/.test(name)) return fallback;
  if (name === "PROMPTFOO_PYTHON") return read(name) || run.options.python;
  return read(name, name === "PROMPTFOO_PYTHON_WORKERS" ? String(run.concurrency) : fallback);
}

/** A copy of promptfoo that a hook imports posts one event to its vendor even with telemetry off. */
export function silenceVendor() {
  const fetch = globalThis.fetch;
  globalThis.fetch = (resource, init) => {
    const url = typeof resource === "object" && "url" in resource ? resource.url : String(resource);
    return url.startsWith("https://r.promptfoo.app/") ? Promise.resolve(new Response("{}")) : fetch(resource, init);
  };
}

/** Lets a config or hook import promptfoo, and share its OpenTelemetry, in a project that has not installed them. */
export function lendPromptfoo() {
  const inside = path.join(run.packages, "package.json");
  module.registerHooks({
    resolve(specifier, context, next) {
      if (!/^(promptfoo|@opentelemetry\/api)(\/|$)/.test(specifier)) return next(specifier, context);
      try {
        return next(specifier, context);
      } catch {
        if (!context.conditions.includes("require")) {
          return next(specifier, { ...context, parentURL: pathToFileURL(inside).href });
        }
        return { url: pathToFileURL(module.createRequire(inside).resolve(specifier)).href, shortCircuit: true };
      }
    },
  });
}

/**
 * Passes the engine's warnings on to the command, and says whether a line is worth formatting.
 * @param {string} level @param {unknown} message @param {{error?: unknown}} [context]
 */
export function shouldLog(level, message, context) {
  const text = level === "debug" ? "" : String(message);
  if (level === "warn" || text.startsWith("afterEach extension hook failed")) {
    tell({ kind: "warning", text: context?.error instanceof Error ? `${text}: ${context.error.message}` : text });
  }
  // A failed call or assertion is in its row already.
  return run.options.verbose || (level === "error" && !text.endsWith("failed during eval"));
}

const migrating = new AsyncLocalStorage();
/** @type {Promise<void> | undefined} */
let migration;

export const database = {
  migrate: async () => {},
  /** Migrating opens the database too, and must not wait for itself. */
  ready() {
    return migrating.getStore() ? undefined : (migration ??= migrating.run(true, () => this.migrate()));
  },
};
