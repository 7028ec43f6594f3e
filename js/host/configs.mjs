/** The suite's configuration, as the engine reads and resolves it. */

/** @import { Loose } from "./run.mjs" */

import path from "node:path";
import { isDeepStrictEqual } from "node:util";

import { isColumn } from "../extension/metadata.mjs";
import { ask, stop, tell } from "./channel.mjs";
import { withheld } from "./environment.mjs";
import { run } from "./run.mjs";

/**
 * @param {{config: Loose, basePath: string}[]} sources One for each -c file.
 * @param {(tests: unknown, basePath: string) => string[]} filesOf
 */
export function configsRead(sources, filesOf) {
  run.namesTests = sources.some(({ config }) => "tests" in config || "scenarios" in config);
  const files = [];
  for (const { config, basePath } of sources) {
    const scenarios = [config.scenarios ?? []].flat();
    const references = [config.tests, ...scenarios.map((scenario) => scenario?.tests ?? scenario)].flat();
    for (const reference of references.filter((each) => typeof each === "string")) {
      files.push(...filesOf(reference, basePath));
    }
  }
  tell({ kind: "files", files });
  // The engine gives every file's tests the last file's defaults.
  const defaults = sources.filter(({ config }) => config.tests || config.scenarios || hajerDefaults(config).length);
  const [first, ...others] = defaults.map(({ config }) => hajerDefaults(config));
  const sharedByAll = defaults.filter(({ config }) => hajerDefaults(config).length).map(({ config }) => config);
  const isOneBase = sharedByAll.length === 1 && !sharedByAll[0].tests && !sharedByAll[0].scenarios;
  if (!isOneBase && others.some((other) => !isDeepStrictEqual(other, first))) {
    run.errors.push(
      "[E_HAJER_INVALID] the -c files have different defaultTest.metadata.hajer, and promptfoo would give every test the last one; list them as suites in hajer.yaml, or give them the same defaults",
    );
  }
}

/** @param {Loose} config */
function hajerDefaults({ defaultTest, metadata }) {
  if (typeof defaultTest === "string") return [defaultTest];
  return Object.entries(defaultTest?.metadata ?? metadata ?? {}).filter(([key]) => key === "hajer" || isColumn(key));
}

/** @param {Loose} cmdObj @param {Loose | undefined} commandLineOptions @param {Loose} config @param {Loose} options */
export function optionsResolved(cmdObj, commandLineOptions, config, options) {
  Object.assign(cmdObj, { table: false, watch: false });
  options.showProgressBar = false;
  if (run.options.terminal) Object.assign(options, { maxConcurrency: 1, timeoutMs: 0, maxEvalTimeMs: 0 });
  config.outputPath = [config.outputPath ?? []].flat().map((file) => ownOutput(file, Boolean(cmdObj.output)));
  tell({ kind: "configured", variables: { ...process.env, ...config.env, ...withheld } });
  run.config = config;
  run.repeat = options.repeat;
  run.timeoutMs =
    options.timeoutMs ||
    Number(
      run.options.terminal ? 0 : (config.env?.PROMPTFOO_EVAL_TIMEOUT_MS ?? process.env.PROMPTFOO_EVAL_TIMEOUT_MS ?? 0),
    );
  run.concurrency = options.maxConcurrency || run.concurrency;
  run.namesTests ||= Boolean(cmdObj.tests || cmdObj.vars);
  run.keepsRows = config.outputPath.length > 0 || config.extensions.some(mayReadRows);
  // Of the filters, a config can set only these two.
  const settings = Object.entries({
    ...cmdObj,
    filterRange: options.filterRange,
    filterSample: cmdObj.filterSample ?? commandLineOptions?.filterSample,
  });
  const filters = settings.filter(([key, value]) => /^filter(?!SampleSeed)/.test(key) && value !== undefined);
  run.filters = [...new Set(filters.map(([key]) => `--${key.replace(/[A-Z]/g, "-$&").toLowerCase()}`))];
}

/** @param {string} extension */
function mayReadRows(extension) {
  return !/:(beforeAll|beforeEach|afterEach)$/.test(extension);
}

/** With several suites, out.json becomes out.<suite>.json where they would share it. @param {string} file @param {boolean} shared */
function ownOutput(file, shared) {
  const { outputSuffix, takenOutputs } = run.options;
  if (!outputSuffix || /^https?:/.test(file) || !(shared || takenOutputs?.includes(path.resolve(file)))) return file;
  return file.replace(/(\.junit)?\.[^.\\/]+$/i, (extension) => `.${outputSuffix}${extension}`);
}

/**
 * Hajer's receiver stands in for the engine's, also on the port that the suite asks for.
 * @param {Loose | undefined} tracing @param {Loose} state
 */
export async function adoptTracingBlock(tracing, state) {
  const http = tracing?.otlp?.http;
  const endpoint = process.env.HAJER_OTLP_ENDPOINT ?? "";
  if (http?.enabled && !run.options.check) {
    const problem = await ask({ kind: "listen", port: http.port || 4318, host: http.host ?? null });
    if (problem && tracing?.failOnReceiverStartFailure) await stop(problem);
    else if (problem) tell({ kind: "warning", text: problem });
    state.setActiveOtlpReceiver({
      host: "127.0.0.1",
      port: Number(new URL(endpoint).port),
      acceptFormats: ["json", "protobuf"],
    });
  }
  // The app's own exporter finds the receiver even when its usual port was busy. A collector of the user's is left alone.
  const usual = new RegExp(
    `^http://(localhost|127\\.0\\.0\\.1):(${run.options.wantedPort}|${http?.port ?? 4318})(?=/|$)`,
  );
  run.appEnvironment = { OTEL_EXPORTER_OTLP_ENDPOINT: endpoint };
  for (const name of ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]) {
    const value = process.env[name];
    if (value) run.appEnvironment[name] = value.replace(usual, endpoint);
    // The engine would send its own spans there too, and they would arrive twice.
    if (value && usual.test(value)) delete process.env[name];
  }
  // `opentelemetry-instrument` would speak gRPC.
  if (run.appEnvironment.OTEL_EXPORTER_OTLP_ENDPOINT.startsWith(endpoint)) {
    run.appEnvironment.OTEL_EXPORTER_OTLP_PROTOCOL = "http/protobuf";
  }
  return false;
}
