ARG BASE=node:24.16.0-alpine3.23@sha256:2bdb65ed1dab192432bc31c95f94155ca5ad7fc1392fb7eb7526ab682fa5bf14

FROM ${BASE} AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY cmd cmd
COPY pkg pkg
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM ${BASE}
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY LICENSE ./
COPY crds crds
COPY deploy/chart/scheduler.yaml deploy/chart/
ENV NODE_ENV=production
# A number, since the kubelet cannot check runAsNonRoot against a name.
USER 1000:1000
EXPOSE 8080
ENTRYPOINT ["node", "/app/dist/cmd/rota.js"]
