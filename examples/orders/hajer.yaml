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
