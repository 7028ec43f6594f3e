# An ordinary promptfoo config. Hajer reads metadata.hajer and metadata.testCaseId.
prompts: ["{{question}}"]
providers:
  - id: file://provider.py
    label: Assistant

defaultTest:
  metadata:
    hajer:
      workflowId: wf_assistant

tests:
  - description: Opening hours are looked up, not guessed
    metadata:
      testCaseId: sunday_hours
      hajer:
        obligationIds: [obl_hours_looked_up]
    vars:
      question: Are you open on Sunday?
    assert:
      - type: contains
        value: closed
      - type: trajectory:tool-args-match
        value: { name: get_opening_hours, args: { day: Sunday } }
