/**
 * Every change that Hajer makes to the engine's source while bundling it. The installed files stay as published.
 *
 * `find` must occur exactly once in the files that the command loads, or at least once if it is a global pattern.
 * Otherwise the build fails and names the adaptation.
 * In `put`, `$&` is the text found, and `hajer` is extension/seams.mjs.
 *
 * @type {{name: string, find: string | RegExp, put: string}[]}
 */
export const ADAPTATIONS = [
  // Where the extension takes part.
  { name: "start", find: "\tsetupEnvFilesFromArgv(argv);", put: "await hajer.start();$&" },
  {
    name: "configs-read",
    find: "\tconst configs = configSources.map(({ config }) => config);",
    put: "$&hajer.configsRead(configSources, resolveTestsWatchPaths);",
  },
  {
    name: "options-resolved",
    find: /\t\tconst author = getAuthor\(\);(?=\n\t\tconst evalRecord = resumeEval)/,
    put: "hajer.optionsResolved({ cmdObj, commandLineOptions, config, options });$&",
  },
  {
    name: "before-all",
    find: "let tests = buildTestsFromSuite(testSuite);",
    put: "let tests = hajer.beforeAll(testSuite, buildTestsFromSuite);",
  },
  {
    name: "select",
    find: "\t\tmarkComparisonRows(runEvalOptions, rowsWithSelectBestAssertion, rowsWithMaxScoreAssertion);",
    put: "runEvalOptions = hajer.select(runEvalOptions, testSuite, this.store.id, promptUsesConversationVariable, ASSERTION_HANDLERS);$&",
  },
  {
    name: "provider-call",
    find: "const providerCall = await callProviderForRunEval({",
    put: "const providerCall = await hajer.callProvider(callProviderForRunEval, {",
  },
  {
    name: "row",
    find: "return this.evaluation.addResult(result);",
    put: "return hajer.addRow(result, this.evaluation);",
  },
  {
    name: "compared-rows",
    find: "\t\tawait this.runAfterAllExtensions(testSuite);",
    put: "hajer.addComparedRows(this.store.results);$&",
  },
  {
    name: "finished",
    find: '\t\t\tconst passRateThreshold = getEnvFloat("PROMPTFOO_PASS_RATE_THRESHOLD", 100);',
    put: "await hajer.finished(targetErrorStatus);$&",
  },
  {
    name: "check-needs-no-keys",
    find: "if (missingApiKeys.size > 0) return failEvalRun(",
    put: "if (!hajer.isCheck()) $&",
  },

  // Traces come from Hajer's receiver and stay in memory.
  {
    name: "no-engine-receiver",
    find: "const startup = startOtlpReceiverIfNeeded(this.testSuite, this.store.id);",
    put: "const startup = hajer.adoptTracingBlock(this.testSuite.tracing, state);",
  },
  {
    name: "store-in-memory",
    find: "traceStore = new TraceStore();",
    put: "traceStore = hajer.traceStore(TraceStore, serializeSpan);",
  },
  {
    name: "store-span-rows",
    find: /await \(await this\.getDatabase\(\)\)\.select\(\)\.from\(spansTable\).*/,
    put: "await this.spanRows(traceId);",
  },
  { name: "engine-spans", find: "batchProcessorFromEnv(new LocalSpanExporter())", put: "hajer.engineSpans" },
  { name: "engine-always-samples", find: "\t\t...traceOptionsFromEnv(),", put: "" },
  {
    name: "load-trace",
    find: "async function loadTraceData(traceId) {",
    put: "$&return hajer.loadTrace(traceId, getEnvInt);",
  },
  {
    name: "broken-trace-assertion",
    find: "async function runAssertion(options) {",
    put: "$&const refusal = hajer.refuseAssertion(options); if (refusal) return refusal;",
  },
  {
    name: "broken-trace-test",
    find: "return mainAssertResult.testResult(assertScoringFunction);",
    put: "return hajer.refuseTest(traceId, await mainAssertResult.testResult(assertScoringFunction));",
  },
  {
    name: "unseen-arguments",
    find: "\tconst basePass = matchedStep !== void 0;\n\tconst pass = applyInverse(basePass, params.inverse);\n\tconst ignoredArgs",
    put: "const unseen = !matchedStep && hajer.refuseUnseenArguments(params, matchingSteps, expectedArgs); if (unseen) return unseen;$&",
  },
  {
    name: "model-span-is-no-tool",
    find: "function extractToolName(span) {",
    put: "$&if (hajer.isModelSpan(span)) return;",
  },
  {
    // With its arguments recorded, a declared tool named `shell` would become a command and stop being a tool.
    name: "declared-shell-is-a-tool",
    find: /(?<=const steps = |const toolSteps = )extractTrajectorySteps\(getTraceOrThrow\(params\)\)\.filter\(\(step\) => step\.type === "tool"\)/g,
    put: "hajer.toolSteps(extractTrajectorySteps(getTraceOrThrow(params)))",
  },

  // Providers.
  {
    name: "python-pool",
    find: "pool = new PythonWorkerPool(",
    put: 'pool = hajer.pythonPool({ wrapperFolder: getWrapperDir("python"), defaultTimeout: getRequestTimeoutMs(), stringify: safeJsonStringify }, ',
  },
  { name: "python-workers", find: /logger\.debug\("Python provider using 1 worker \(default\)"\);/, put: "return 4;" },
  {
    // A test's key holds the eval's id, so its unredacted entry could never be read again.
    name: "python-cache",
    find: /if \(isCacheEnabled\(\) && !hasError\) \{(?=\n\t+logger\.debug\(`PythonProvider caching)/,
    put: "if (isCacheEnabled() && !hasError && !context?.vars?.__evalId) {",
  },
  {
    name: "javascript-provider",
    find: /return (new \(await \(importModule\(modulePath\)\)\)\(\{\s+\.\.\.providerOptions,\s+id: providerId\s+\}\));/,
    put: "return hajer.usersCode($1);",
  },
  {
    name: "hooks-import-promptfoo",
    find: "async function importModule(modulePath, functionName, options) {",
    put: "$&hajer.lendPromptfoo();",
  },

  // Files as people name and save them.
  { name: "literal-paths", find: /(?<![\w.$])globSync\(/g, put: "hajer.globLiterally(globSync, " },
  {
    name: "existing-file-is-no-pattern",
    find: "stats?.isDirectory() || hasMagic(promptPath) || hasMagic(normalizedFilePath)",
    put: "!stats?.isFile() && ($&)",
  },
  {
    name: "blank-csv-rows",
    find: "\t\trelax_quotes: relaxQuotes",
    put: 'skip_empty_lines: true, skip_records_with_empty_values: true, record_delimiter: ["\\r\\n", "\\n", "\\r"],$&',
  },

  // Settings and privacy.
  {
    name: "env-files",
    find: /for \(const key of Object\.keys\(parsed\)\) (?=if \(override \|\| !Object\.prototype\.hasOwnProperty\.call\(destination)/,
    put: "$&if (!hajer.isFixed(key)) ",
  },
  {
    name: "env-blocks",
    find: "function getEnvString(key, defaultValue) {",
    put: "$&if (hajer.isFixed(key)) return process.env[key] ?? defaultValue;",
  },
  { name: "no-telemetry", find: "\trecord(eventName, properties) {", put: "$&return;" },
  {
    name: "warnings",
    find: "function createLogMethodWithContext(level) {\n\treturn (message, context) => {",
    put: "$&if (!hajer.shouldLog(level, message, context)) return;",
  },

  // Speed. Nothing reads the database after a run, so it is opened only by features that store blobs.
  {
    name: "no-migration-at-start",
    find: "\tawait runDbMigrations({ suppressBindingErrorLogging: true });\n\tconst skipDefault",
    put: "hajer.database.migrate = runDbMigrations;\n\tconst skipDefault",
  },
  { name: "migrate-on-first-use", find: "async function getDb() {", put: "$&await hajer.database.ready();" },
  // Two schemas that are built at start-up and thrown away.
  { name: "no-unused-schemas", find: /(?<=\n)z\$1\.toJSONSchema\(Http\w+InputSchema, /g, put: "if (false) $&" },
  // The web viewer's and the MCP server's packages, which load at start-up although an eval never serves anything.
  {
    name: "no-web-server",
    find: /import compression from "compression";\nimport cors from "cors";\nimport express, \{ Router \} from "express";\nimport \{ Server \} from "socket.io";/,
    put: "const Router = () => new Proxy({}, { get: () => () => {} }), express = { Router };",
  },
  { name: "no-mcp-server", find: 'import { getRequestListener } from "@hono/node-server";', put: "" },
  // A reference would point at an eval that the database does not hold.
  {
    name: "no-blob-reference",
    find: "if (refContext?.evalId) await tx.insert(blobReferencesTable)",
    put: "if (false) $&",
  },
  { name: "no-later-blob-reference", find: "async function recordBlobReference(hash, refContext) {", put: "$&return;" },
];
