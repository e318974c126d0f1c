schedulerNames: [volcano, rota]
