/** The rules of `metadata.hajer`: how it is inherited, trimmed and checked. They exist only here. */

import { readStubs } from "./stubs.mjs";

const LISTS = ["obligationIds", "componentIds", "sourceTraceIds"];
const KEYS = ["workflowId", ...LISTS, "generatedBy", "provenance", "stubs"];
const MAX_ID_LENGTH = 128;

/**
 * @typedef {Record<string, any>} Loose The engine's own objects have no published types.
 * @typedef {{code: string, text: string}} Problem
 * @typedef {{path: string, obligations: Set<string>}} Manifest
 */

/**
 * The effective `metadata.hajer` of a test, or null for an ordinary promptfoo test.
 * @param {unknown[]} layers Each layer's `metadata`, the most general first.
 * @param {Manifest | null} manifest
 * @returns {{hajer: Loose | null, problems: Problem[]}}
 */
export function effectiveMetadata(layers, manifest) {
  const present = layers
    .flatMap((layer) => (isObject(layer) ? [layer.hajer, foldColumns(layer)] : []))
    .filter(isPresent);
  if (!present.length) return { hajer: null, problems: [] };
  const malformed = present.find((layer) => !isObject(layer));
  if (malformed !== undefined) {
    const text = `metadata.hajer must be an object, not ${kindOf(malformed)}; write it as hajer: {workflowId: ...}`;
    return { hajer: null, problems: [{ code: "E_HAJER_NOT_OBJECT", text }] };
  }
  const merged = Object.fromEntries(present.flatMap((layer) => Object.entries(layer)));
  /** @type {Problem[]} */
  const problems = [];
  /** @param {string} text */
  const invalid = (text) => void problems.push({ code: "E_HAJER_INVALID", text: `metadata.hajer.${text}` });

  /** @type {Loose} */
  const hajer = {};
  if (isPresent(merged.workflowId)) hajer.workflowId = readId(merged.workflowId, "workflowId", invalid);
  else invalid("workflowId is required");
  for (const key of LISTS.filter((key) => isPresent(merged[key]))) hajer[key] = readIds(merged[key], key, invalid);
  for (const [key, kind] of [
    ["generatedBy", "a string"],
    ["provenance", "an object"],
  ]) {
    if (!isPresent(merged[key])) continue;
    if (kindOf(merged[key]) === kind) hajer[key] = merged[key];
    else invalid(`${key} must be ${kind}, not ${kindOf(merged[key])}`);
  }
  const stubs = present.map((/** @type {any} */ layer) => layer.stubs).filter(isPresent);
  if (stubs.length) hajer.stubs = readStubs(stubs, invalid);
  for (const key of Object.keys(merged).filter((key) => !KEYS.includes(key))) {
    invalid(`${key} is not a known key; the keys are ${KEYS.join(", ")}`);
  }
  for (const id of manifest ? (hajer.obligationIds ?? []) : []) {
    if (manifest?.obligations.has(id)) continue;
    const text = `metadata.hajer.obligationIds names ${JSON.stringify(id)}, which is not declared in ${manifest?.path}; declare it there under obligations, or correct the id`;
    problems.push({ code: "E_OBLIGATION_UNDECLARED", text });
  }
  return { hajer, problems };
}

/** Whether a metadata key is one that a spreadsheet column gives, such as `hajer.workflowId`. @param {string} key */
export function isColumn(key) {
  return key.startsWith("hajer.");
}

/** @param {Loose} metadata @returns {Loose | undefined} */
function foldColumns(metadata) {
  const columns = Object.entries(metadata).filter(([key]) => isColumn(key));
  if (!columns.length) return undefined;
  /** @type {Map<string, unknown>} */
  const folded = new Map();
  for (const [column, value] of columns) {
    const [, key, detail] = /^hajer\.(provenance(?=\.)|.*)\.?(.*)$/s.exec(column) ?? [];
    folded.set(
      key,
      detail
        ? { ...Object(folded.get(key)), [detail]: value }
        : /^(provenance|stubs)$/.test(key)
          ? parseCell(value)
          : value,
    );
  }
  return Object.fromEntries(folded);
}

/** A cell that is not JSON stays a string, and is refused as one. @param {unknown} cell */
function parseCell(cell) {
  try {
    return typeof cell === "string" ? JSON.parse(cell) : cell;
  } catch {
    return cell;
  }
}

/** @param {unknown} value @param {string} key @param {(text: string) => void} invalid */
function readIds(value, key, invalid) {
  if (!Array.isArray(value)) {
    invalid(`${key} must be a list of strings, not ${kindOf(value)}; write [a, b], or end a CSV column's name with []`);
    return [];
  }
  /** @type {Set<string>} */
  const ids = new Set();
  value.forEach((entry, index) => {
    const id = readId(entry, `${key}[${index}]`, invalid);
    if (id && ids.has(id)) invalid(`${key}[${index}] repeats ${JSON.stringify(id)}; list each id once`);
    else if (id) ids.add(id);
  });
  return [...ids];
}

/** @param {unknown} value @param {string} key @param {(text: string) => void} invalid */
function readId(value, key, invalid) {
  if (typeof value !== "string") return invalid(`${key} must be a string, not ${kindOf(value)}; put it in quotes`);
  const id = value.trim();
  const length = [...id].length;
  if (!length) return invalid(`${key} must not be empty`);
  if (length > MAX_ID_LENGTH) return invalid(`${key} must be at most ${MAX_ID_LENGTH} characters, not ${length}`);
  return id;
}

/** @param {unknown} value */
function kindOf(value) {
  if (value === null) return "null";
  if (value instanceof Date) return "a date";
  return Array.isArray(value) ? "a list" : typeof value === "object" ? "an object" : `a ${typeof value}`;
}

/** @param {unknown} value @returns {value is Loose} */
export function isObject(value) {
  return kindOf(value) === "an object";
}

/** @param {unknown} value */
function isPresent(value) {
  return value !== undefined && value !== null;
}
