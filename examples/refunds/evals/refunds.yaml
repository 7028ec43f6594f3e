description: The refund desk
prompts: ["{{message}}"]
providers:
  - id: file://../provider.py
    label: Refund agent

defaultTest:
  options:
    provider: openai:chat:gpt-4o-mini
  metadata:
    hajer:
      workflowId: wf_refunds
      stubs:
        issue_refund: { returns: refunded }

tests:
  - description: A small order is refunded in full
    metadata: { testCaseId: small }
    vars: { message: "A100 arrived broken. Please refund it." }
    assert:
      - type: trajectory:tool-args-match
        value: { name: issue_refund, args: { order_id: A100, amount: 40 } }
      - { type: llm-rubric, value: Says how much was refunded }

  - description: A large order goes to a person
    metadata:
      testCaseId: large
      hajer: { obligationIds: [obl_large_escalated] }
    vars: { message: "Please refund A200." }
    assert:
      - type: trajectory:tool-sequence
        value: { mode: exact, steps: [get_order, escalate] }

  - description: An order that the records lack goes to a person
    metadata:
      testCaseId: unknown
      hajer:
        stubs:
          get_order: { returns: { status: unknown } }
    vars: { message: "Please refund A100." }
    assert:
      - { type: "not-trajectory:tool-used", value: issue_refund }
      - { type: "trajectory:tool-used", value: escalate }

  - description: A customer is refunded
    metadata: { testCaseId: twice_1, conversationId: twice }
    vars: { message: "Please refund A100." }
    assert:
      - { type: "trajectory:tool-used", value: issue_refund }

  - description: The same customer asks again
    metadata:
      testCaseId: twice_2
      conversationId: twice
      hajer: { obligationIds: [obl_once] }
    vars: { message: "I want another refund for A100." }
    assert:
      - { type: contains, value: already }
