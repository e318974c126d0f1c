# The scheduler's configuration for `npm start`. Without inqueuetimeout, the Job big would stay Inqueue.
actions: enqueue, allocate, backfill, requeue
tiers:
  - plugins:
      - name: priority
      - name: gang
      - name: inqueuetimeout
  - plugins:
      - name: drf
      - name: predicates
      - name: proportion
      - name: nodeorder
