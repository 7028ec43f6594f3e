/**
 * Every change that Hajer makes to the engine's source while bundling it. The installed files stay as published.
 * In the new code, `hajer` is host/seams.mjs. edits.mjs says how an edit finds its place.
 */

/** @import { Adaptation } from "./edits.mjs" */

import { before, everywhere, replace, wrap } from "./edits.mjs";

/** @type {Adaptation[]} Each gives a documented behaviour. One that does not fit fails the install. */
export const REQUIRED = [
  // The run.
  {
    name: "configs-read",
    edits: [before("const configs = configSources.map(", "hajer.configsRead(configSources, resolveTestsWatchPaths);")],
  },
  {
    name: "options-resolved",
    edits: [
      before("const evalRecord = resumeEval", "hajer.optionsResolved(cmdObj, commandLineOptions, config, options);"),
    ],
  },
  {
    name: "check-needs-no-keys",
    edits: [wrap("checkProviderApiKeys", "hajer.run.options.check ? new Map() : original(...args)")],
  },
  {
    name: "select",
    edits: [
      before(
        "markComparisonRows(runEvalOptions, rowsWithSelectBestAssertion, rowsWithMaxScoreAssertion);",
        `hajer.select(runEvalOptions, testSuite, this.store, {
          readsHistory: promptUsesConversationVariable, handlers: ASSERTION_HANDLERS, setting: getEnvInt,
          matches: matchesPattern, distance, templates: getNunjucksEngine, variablesOf: extractVariablesFromTemplate,
          parse: analyzeTemplateReference,
        });`,
      ),
    ],
  },
  {
    name: "filtered-conversations",
    edits: [
      wrap("filterTests", "hajer.withEarlierTurns(await original(...args), args[0].tests, args[0])"),
      wrap("filterByRange", "hajer.withEarlierTurns(original(...args), args[0])"),
    ],
  },
  {
    name: "scheduling",
    edits: [
      replace("this.executeEvalSteps(", () => "hajer.executeSteps((steps) => this.executeEvalSteps(steps), this, "),
    ],
  },
  { name: "provider-call", edits: [wrap("callProviderForRunEval", "hajer.callProvider(original, ...args)")] },
  { name: "finished", edits: [before("const passRateThreshold =", "await hajer.finished(targetErrorStatus);")] },

  {
    // Nobody could answer. build.mjs does the same for the engine's other questions.
    name: "no-questions",
    edits: [
      wrap(
        "promptForEmailUnverified",
        `hajer.refuse("redteam plugins use promptfoo's hosted service, which wants your email and gets your tests' content; set PROMPTFOO_DISABLE_REDTEAM_REMOTE_GENERATION=1 to grade them with your own model, or remove redteam.plugins")`,
      ),
      wrap("promptUser", "hajer.refuseQuestion(args[0])"),
    ],
  },

  // Traces come from Hajer's receiver and stay in memory.
  { name: "receiver", edits: [wrap("startOtlpReceiverIfNeeded", "hajer.adoptTracingBlock(args[0].tracing, state)")] },
  {
    name: "trace-store",
    edits: [
      replace("new TraceStore()", () => "hajer.traceStore(TraceStore, serializeSpan)"),
      replace("const rows = await (await this.getDatabase()).select().from(spansTable)", (found) =>
        found.replace("=", "= await this.spanRows(traceId) ??"),
      ),
    ],
  },
  {
    name: "engine-spans",
    edits: [replace("resource, spanProcessors }", () => "resource, ...hajer.tracerOptions(spanProcessors) }")],
  },
  {
    name: "grading",
    edits: [
      wrap("loadTraceData", "hajer.loadTrace(args[0])"),
      wrap("fail", "original(hajer.notGraded(args[0]), args[1])"),
      wrap("runAssertion", "hajer.runAssertion(original, ...args)"),
      wrap("runAssertions", "hajer.runAssertions(original, ...args)"),
    ],
  },
  {
    name: "tool-calls",
    edits: [
      wrap("extractToolName", '"tool" in args[0] ? args[0].tool ?? undefined : original(...args)'),
      wrap("extractToolArgs", "args[0].tool ? hajer.argumentsOf(args[0]) : original(...args)"),
      wrap("extractTrajectorySteps", "hajer.trajectory(original(...args), args[0])"),
      everywhere(
        'extractTrajectorySteps(getTraceOrThrow(params)).filter((step) => step.type === "tool")',
        () => "hajer.toolSteps(extractTrajectorySteps(getTraceOrThrow(params)))",
      ),
    ],
  },

  // Providers.
  {
    name: "python-pool",
    edits: [
      replace(
        "new PythonWorkerPool(",
        () =>
          'hajer.pythonPool({ wrapperFolder: getWrapperDir("python"), defaultTimeout: getRequestTimeoutMs(), stringify: safeJsonStringify }, ',
      ),
    ],
  },
  {
    name: "python-scripts",
    edits: [
      wrap(
        "runPython",
        `hajer.runScript({
          python: getConfiguredPythonPath(args[3]?.pythonExecutable), environment: getProcessEnv(), stringify: safeJsonStringify,
        }, ...args)`,
      ),
    ],
  },
  {
    // A test's key holds the eval's id, so its unredacted entry could never be read again.
    name: "python-cache",
    edits: [
      replace("PythonProvider caching result: ${cacheKey}`);", (found) => `${found} if (!context?.vars?.__evalId)`),
    ],
  },
  {
    name: "javascript-provider",
    edits: [
      replace(
        "(importModule(modulePath)))({",
        (found) => `${found.replace(/\)\s*\)\s*\(/, ").then(hajer.usersCode))(")}`,
      ),
    ],
  },
  {
    name: "replay",
    edits: [
      wrap("createBedrockRequestHandler", "hajer.replayBedrock(await original(...args))"),
      replace(
        "async getResultsToCompare(testIdx) {",
        (found) => `${found} return hajer.comparing(await this.unordered(testIdx)); } async unordered(testIdx) {`,
      ),
      wrap("getProcessEnv", "hajer.forChild(original())"),
    ],
  },

  // Files as people name and save them.
  {
    name: "literal-paths",
    edits: [
      everywhere("globSync(", (found) => `hajer.globLiterally(${found.slice(0, -1)}, `),
      replace(
        "stats?.isDirectory() || hasMagic(promptPath) || hasMagic(normalizedFilePath)",
        (found) => `!stats?.isFile() && (${found})`,
      ),
    ],
  },
  {
    // The engine would make an empty object of it, which matches anything or nothing.
    name: "yaml-dates",
    edits: [
      before(
        "if (Array.isArray(value)) return value.map(render);",
        "if (value instanceof Date) return hajer.dateText(value);",
      ),
    ],
  },
  {
    // What a prompt's function returns would be rendered, with the literal's text in it.
    name: "literal-vars",
    edits: [
      before(
        "let basePrompt = prompt.raw;",
        "const literals = hajer.openVars(vars); skipRenderVars = [...(skipRenderVars ?? []), ...literals];",
      ),
      before("const varsResolvedFromSkipped =", "if (prompt.function && literals.length) return basePrompt;"),
    ],
  },
  {
    // The count of columns is checked last, so that a line of spaces is skipped first.
    name: "blank-csv-rows",
    edits: [
      before(
        "relax_quotes: relaxQuotes",
        'skip_empty_lines: true, skip_records_with_empty_values: true, record_delimiter: ["\\r\\n", "\\n", "\\r"], ' +
          "relax_column_count: true, on_record: (record, { error }) => { if (error) throw error; return record; },",
      ),
    ],
  },

  // Settings and privacy.
  {
    name: "variables",
    edits: [
      before("destination[key] = parsed[key]", "if (hajer.mayLoad(key, parsed[key])) "),
      wrap("getEnvString", "hajer.readVariable(original, ...args)"),
    ],
  },
  {
    name: "warnings",
    edits: [
      wrap(
        "createLogMethodWithContext",
        "((log) => (...said) => { if (hajer.shouldLog(args[0], ...said)) log(...said); })(original(...args))",
      ),
    ],
  },
  {
    // A reference would point at an eval that the database does not hold.
    name: "no-blob-references",
    edits: [
      replace("if (refContext?.evalId) await tx.insert(blobReferencesTable)", (found) => `if (false) ${found}`),
      wrap("recordBlobReference", "undefined"),
    ],
  },
];

/** @type {Adaptation[]} Each only buys speed, and is left out if it does not fit. docs/engine.md has the gain. */
export const OPTIONAL = [
  {
    name: "compile-templates-once",
    edits: [wrap("getNunjucksEngine", "(hajer.compileOnce(nunjucks), original(...args))")],
  },
  {
    name: "hash-only-for-the-cache",
    edits: [
      replace(
        'sha256(await fs.readFile(absPath, "utf-8")); const cacheKey = `python:',
        (found) => `isCacheEnabled() && ${found}`,
      ),
    ],
  },
  {
    // Nothing reads the database after a run, so it is opened only by features that store blobs.
    name: "lazy-database",
    edits: [
      replace(
        "await runDbMigrations({ suppressBindingErrorLogging: true }); const skipDefaultConfigLoading",
        () => "hajer.database.migrate = runDbMigrations; const skipDefaultConfigLoading",
      ),
      wrap("getDb", "Promise.resolve(hajer.database.ready()).then(() => original(...args))"),
    ],
  },
];
