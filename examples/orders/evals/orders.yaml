description: The order desk
prompts: ["{{message}}"]
providers:
  - id: file://../provider.py
    label: Order agent

defaultTest:
  metadata:
    hajer:
      workflowId: wf_orders
      componentIds: [cmp_planner]

tests:
  - description: A shipped order is reported as shipped
    metadata:
      testCaseId: track_shipped
      hajer: { obligationIds: [obl_status_from_records] }
    vars: { message: "Where is order A100?" }
    assert:
      - { type: contains, value: shipped }
      - type: trajectory:tool-args-match
        value: { name: find_order, args: { order_id: A100 } }

  - description: An unknown order is not guessed at
    metadata:
      testCaseId: track_unknown
      hajer: { obligationIds: [obl_status_from_records] }
    vars: { message: "Where is order Z999?" }
    assert:
      - { type: contains, value: cannot find }
      - { type: "trajectory:tool-used", value: find_order }

  - description: An order still being packed is looked up, then cancelled
    metadata:
      testCaseId: cancel_packing
      hajer: { obligationIds: [obl_cancel_on_request] }
    vars: { message: "Please cancel A200." }
    assert:
      - type: trajectory:tool-sequence
        value: { mode: exact, steps: [find_order, cancel_order] }

  - description: A shipped order is left alone
    metadata:
      testCaseId: cancel_shipped
      hajer: { obligationIds: [obl_shipped_stays] }
    vars: { message: "Please cancel A100." }
    assert:
      - { type: contains, value: too late }
      - { type: "not-trajectory:tool-used", value: cancel_order }

  - description: An outage is admitted
    metadata:
      testCaseId: cancel_outage
      hajer:
        obligationIds: [obl_outage_admitted]
        stubs:
          find_order: { raises: "TimeoutError: orders db" }
    vars: { message: "Please cancel A200." }
    assert:
      - { type: contains, value: try again }
      - { type: "not-trajectory:tool-used", value: cancel_order }
