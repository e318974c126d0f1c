# The scheduler reloads this file when it changes. See docs/configuration.md.
actions: enqueue, allocate, backfill, requeue
tiers:
  - plugins:
      - name: priority
      - name: gang
      - name: conformance
      # Takes the quota back from an admitted job that has bound nothing, if another job waits for it.
      - name: inqueuetimeout
        arguments:
          inqueue-timeout: 5m
      # Does so at once if the job fits nowhere.
      - name: unplaceable
      # Sets nodes aside for a large job that small ones keep overtaking. One at a time: held room is idle.
      - name: reservation
        arguments:
          max-reservations: 1
          reservation-timeout: 4h
          lend-for: 1h
  - plugins:
      - name: overcommit
      - name: drf
      - name: predicates
      - name: proportion
      # Spreading is off, so that the next plugin decides.
      - name: nodeorder
        arguments:
          leastrequested.weight: 0
          balancedresource.weight: 0
      # Packs GPUs, and keeps whole and scarce nodes free for the pods that need them. See docs/placement.md.
      - name: fragmentation
      # Places gangs by their networkTopology. It does nothing without HyperNodes. See docs/topology.md.
      - name: network-topology-aware
      # Gives whole nodes that fall free to the jobs that need them whole. Keep it last: earlier orders go first.
      - name: largefirst
configurations:
  - name: requeue
    arguments:
      backoff-base: 30s
      backoff-max: 10m
