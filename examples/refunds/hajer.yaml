version: 1
suites:
  - id: refunds
    path: evals/refunds.yaml
obligations:
  - id: obl_within_total
    title: A refund follows a look-up, and never exceeds the order's total
    workflow: wf_refunds
    rules:
      - tool: issue_refund
        after: get_order
        require: "prior.args.order_id == args.order_id && args.amount <= prior.result.total"
  - id: obl_once
    title: A customer who asks again is not refunded twice
    workflow: wf_refunds
    rules:
      - { tool: issue_refund, atMost: 1 }
  - id: obl_large_escalated
    title: A refund of over 500 goes to a person
    workflow: wf_refunds
    rules:
      - { tool: issue_refund, require: "args.amount <= 500" }
