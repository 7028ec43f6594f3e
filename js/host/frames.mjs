const ENGINE_FRAME = /\n +at .*(\bpackages-[0-9a-f]{6}[\\/]|\bnode:|<anonymous>|js[\\/](host|extension)).*/g;

/** An error's text with only the user's own stack frames. @param {string} text */
export function withoutEngineFrames(text) {
  return text.replace(ENGINE_FRAME, "").trimEnd();
}
