// Written by scripts/protocol-types from python/hajer/protocol.py, which describes each field.
export interface ReplayOptions {
  site: string;
  path: string;
  sdk: string;
  placeholder: string;
}
export interface Options {
  python: string;
  project: string;
  worker: string;
  forks: boolean;
  terminal: Array<number> | null;
  check: boolean;
  verbose: boolean;
  workflow: string | null;
  obligations: Array<string>;
  ruled: Record<string, Array<string>>;
  tests: Array<string>;
  only: Array<string> | null;
  shard: Array<number> | null;
  outputSuffix: string | null;
  takenOutputs: Array<string>;
  wantedPort: number;
  replay: ReplayOptions | null;
}
export interface EngineSpan {
  spanId: string;
  parentSpanId?: string;
  name: string;
  startTime: number;
  endTime?: number;
  attributes: Record<string, any>;
  statusCode?: number;
  statusMessage?: string;
  tool?: string | null;
  argumentsKey?: string;
}
export interface Hello {
  kind: "hello";
  id: number;
  nodeVersion: string;
}
export interface Configured {
  kind: "configured";
  variables: Record<string, any>;
}
export interface Files {
  kind: "files";
  files: Array<string>;
}
export interface Listen {
  kind: "listen";
  id: number;
  port: number;
  host: string | null;
}
export interface EngineWarning {
  kind: "warning";
  text: string;
}
export interface PlannedTest {
  position: number;
  id: string | null;
  key: string;
  description: string | null;
  hajer: Record<string, any> | null;
  rows: number;
  repeat: number;
}
export interface Plan {
  kind: "plan";
  evalId: string;
  description: string | null;
  providerIds: Array<string>;
  errors: Array<string>;
  warnings: Array<string>;
  tests: Array<PlannedTest>;
  matching: number;
  selection: string;
  repeat: number;
  filters: Array<string>;
  outputs: Array<string>;
  hiddenAttributes: Array<any>;
}
export interface Begin {
  kind: "begin";
  trace: string;
  workflow: string | null;
  conversation: string | null;
}
export interface Answer {
  args?: Record<string, any>;
  returns?: any;
  raises?: string;
  delayMs?: number;
  lenient?: boolean;
}
export interface Stub {
  kind: "stub";
  id: number;
  trace: string;
  answers: Record<string, Array<Answer>>;
}
export type Runner = "worker" | "bare worker" | "engine" | "cache" | "service" | "stopped";
export interface End {
  kind: "end";
  trace: string;
  runner: "worker" | "bare worker" | "engine" | "cache" | "service" | "stopped";
  tools: Array<string>;
  fetches: boolean;
  parents: Array<string>;
}
export interface Spans {
  kind: "spans";
  trace: string;
  source: "promptfoo" | "application" | "fetched";
  spans: Array<EngineSpan>;
}
export interface Read {
  kind: "read";
  id: number;
  trace: string;
}
export interface Grade {
  kind: "grade";
  id: number;
  trace: string;
  waits: boolean;
  need: "surely" | "perhaps" | "untraced";
  leastMs: number;
}
export interface TracedTool {
  name: string;
  aliases: Array<string>;
  id?: string;
  layer: string;
  parameters: Record<string, any> | null;
  defaults: Record<string, any>;
}
export interface KnownTool {
  tool: TracedTool;
  doubt: string | null;
}
export interface Sight {
  tools: Array<KnownTool>;
  unseen: Array<string>;
}
export interface Ruling {
  type: string;
  metric: string | null;
  passed: boolean;
  reason: string;
}
export interface Graded {
  rulings: Array<Ruling>;
  spans: Array<EngineSpan>;
  sight: Sight;
  problem: string | null;
  contested: Array<string>;
  contest: string | null;
}
export interface Price {
  kind: "price";
  id: number;
  trace: string;
}
export interface RowAssertion {
  type?: any;
  metric?: any;
  weight?: any;
  passed: boolean;
  score?: any;
  reason: string;
  isMember: boolean;
  checked?: any;
}
export interface RowProvider {
  id: string;
  label: string | null;
}
export interface Row {
  kind: "row";
  position: number;
  testIdx: number;
  promptIdx: number;
  provider: RowProvider;
  prompt: any;
  vars: Record<string, any>;
  outcome: "passed" | "failed" | "errored";
  score?: any;
  error: string | null;
  assertions: Array<RowAssertion>;
  latencyMs?: any;
  tokenUsage?: any;
  cost?: any;
  trace: string | null;
  output?: any;
}
export interface Stopped {
  kind: "stopped";
  id: number;
  message: string;
  isBadInput: boolean;
}
export interface Finished {
  kind: "finished";
  id: number;
  problem: string | null;
}
export interface Step {
  kind: "step";
  id: number;
  row: string;
  test: string;
  title: string;
  identity: Record<string, any>;
  conversation: string | null;
}
export interface Tie {
  kind: "tie";
  id: number;
  row: string;
  trace: string;
}
export interface HttpResponse {
  status: number;
  type: string;
  body: string | null;
}
export interface CallQuestion {
  method: string;
  url: string;
  headers: Record<string, string>;
  body: string | null;
  row: string;
  owner: string;
  parent: string;
  process: string;
  isTheApp?: boolean;
  ticket?: number;
  response?: HttpResponse;
  environment?: Record<string, string>;
}
export interface CallReply {
  response?: HttpResponse;
  ticket?: number;
}
export interface EngineCall {
  kind: "call";
  id: number;
  call: CallQuestion;
}
export interface AskReplays {
  kind: "replays";
  id: number;
  row: string;
}
export interface Replays {
  isReplayed: boolean;
  miss: string | null;
}
export type Question = Hello | Listen | Stub | Read | Grade | Price | Step | Tie | EngineCall | AskReplays | Stopped | Finished;
export type Notice = Configured | Files | EngineWarning | Plan | Begin | End | Spans | Row;
export interface Load {
  script: string;
  wrapperFolder: string;
  forksFor: number | null;
  changes: Record<string, string | null>;
}
export interface Prepare {
  forksFor: number | null;
}
export interface RunScript {
  script: string;
  name: string;
  args: Array<any>;
  variables: Record<string, string>;
}
export interface Invoke {
  name: string;
  args: Array<any>;
  variables: Record<string, string>;
  isTest: boolean;
  readsTraces: boolean;
  hasStubs: boolean;
}
export interface Reply {
  data?: any;
  error?: string;
  seconds?: number;
  reports?: boolean;
  address?: string;
  obstacle?: string;
  reads?: Array<string>;
  waiting?: boolean;
  pid?: number;
  ended?: string;
}
export interface StubQuestion {
  worker: string;
  named: string;
  owner: string;
  open: Array<string>;
  known: Array<string>;
  mayLearn: boolean;
  names: Array<string>;
  args: any;
  canStub: boolean;
  problem?: string;
}
export interface StubReply {
  answer?: Answer;
  refusal?: string;
}
