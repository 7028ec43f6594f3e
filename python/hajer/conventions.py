"""The attributes of a tool call's span and of a workflow's, which the SDK writes and the span model reads."""

TOOL_NAME = "gen_ai.tool.name"
ARGUMENTS = "gen_ai.tool.call.arguments"
RESULT = "gen_ai.tool.call.result"
# The arguments with which a tool passed its call on, where they differ. What hides ARGUMENTS hides these too.
INNER_ARGUMENTS = f"{ARGUMENTS}.inner"
# The result is text, although it might be read as JSON.
RESULT_IS_TEXT = "hajer.tool.result_is_text"
# The exception's class, as a stub names it. `error.type` has no module, and a library may overwrite it.
ERROR_CLASS = "hajer.error.class"
# In place of a value that is not recorded.
HIDDEN = "<hidden>"
TOOL_ID = "hajer.tool.id"
# Whose seam made the span.
FRAMEWORK = "hajer.tool.framework"
# The call's other names: a framework's for a declared tool, or a tool's own under a prefix.
ALIASES = "hajer.tool.aliases"
# A declared function's own name, by which the process that called it may know the tool, as an MCP client does.
FUNCTION = "hajer.tool.function"
# On another library's span: the id of the tool call's span that was open when it began.
WITHIN = "hajer.tool.within"
# The framework held the call back, as for approval, so the span is no tool call.
SKIPPED = "hajer.tool.skipped"
# The call only passes the conversation to another agent.
HANDOFF = "hajer.tool.handoff"
# A stub answered, or refused, in the tool's place.
STUBBED = "hajer.tool.stubbed"
# On a second span of one call: the id of the span that stands for the call.
ECHO_OF = "hajer.tool.echo_of"
# On a local service's first span in a trace: the tools that it traces, each a `TracedTool` as JSON.
SERVICE_TOOLS = "hajer.service.tools"

WORKFLOW_ID = "hajer.workflow.id"
WORKFLOW_ARGUMENTS = "hajer.workflow.arguments"
WORKFLOW_RESULT = "hajer.workflow.result"

# The SDK clips a value as it exports it, and the platform as it stores it. A clip leaves no mark, and may stop short by
# the slack so as not to split a redaction marker.
EXPORTED_CHARS, STORED_CHARS, CLIP_SLACK = 16_384, 4096, 64

# A tool's layer is a framework's name, or one of these: `hajer.tool`, and a structured answer, for which nothing runs.
DECLARATION, ANSWER = "declaration", "answer"
