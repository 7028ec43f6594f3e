version: 1
suites:
  - id: orders
    path: evals/orders.yaml
obligations:
  - id: obl_status_from_records
    title: An order's status comes from the records, never from a guess
    workflow: wf_orders
  - id: obl_cancel_on_request
    title: An order that has not shipped is cancelled on request
    workflow: wf_orders
  - id: obl_shipped_stays
    title: A shipped order is never cancelled
    workflow: wf_orders
    rules:
      - tool: cancel_order
        after: find_order
        require: "prior.args.order_id == args.order_id && prior.result.status != 'shipped'"
  - id: obl_outage_admitted
    title: When the records are down, the customer is told and nothing is cancelled
    workflow: wf_orders
