actions: enqueue, allocate, preempt, backfill
tiers:
  - plugins:
      - name: priority
      - name: gang
      - name: conformance
  - plugins:
      - name: predicates
      - name: nodeorder
