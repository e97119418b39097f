FROM node:22-alpine AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-alpine
# tini reaps what git and ssh leave behind.
RUN apk add --no-cache git openssh-client-default openssh-keygen helm kustomize sops tini
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN chmod +x dist/cli/main.js && ln -s /app/dist/cli/main.js /usr/local/bin/berth
# The image's "node" user: ssh refuses to run as a user that has no name.
USER 1000:1000
WORKDIR /home/node
EXPOSE 8080
ENTRYPOINT ["tini", "--", "berth"]
CMD ["--help"]
