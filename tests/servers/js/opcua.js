// A node-opcua server on the loopback. A node's id is its path, and nodes outlast a restart.
const ua = require("node-opcua");
const serve = require("./lines");

const variables = new Map();
const methods = new Map();
const written = [];
const calls = [];
let server, ticker;

const namespace = () => server.engine.addressSpace.getOwnNamespace();
const sessions = () => server.engine.getSessions();
const found = (path) => namespace().findNode(`s=${path}`);

function parentOf(path) {
  const above = path.split("/").slice(0, -1).join("/");
  if (!above) return { organizedBy: server.engine.addressSpace.rootFolder.objects };
  return { componentOf: found(above) ?? namespace().addObject(place(above)) };
}

function place(path) {
  return { ...parentOf(path), browseName: path.split("/").at(-1), nodeId: `s=${path}` };
}

function put(path, state) {
  const { value, type, status, time, readOnly } = state;
  const isArray = Array.isArray(value);
  let node = found(path);
  if (!node) {
    const access = readOnly ? "CurrentRead" : "CurrentRead | CurrentWrite";
    node = namespace().addVariable({
      ...place(path),
      dataType: type,
      valueRank: isArray ? 1 : -1,
      accessLevel: access,
      userAccessLevel: access,
      minimumSamplingInterval: 0,
    });
    const write = node.writeAttribute.bind(node);
    node.writeAttribute = (context, request, done) =>
      write(context, request, (error, result) => {
        const { value, dataType } = request.value.value;
        const plain = ArrayBuffer.isView(value) ? [...value] : value;
        if (result?.isGood()) written.push([path, plain, ua.DataType[dataType]]);
        done(error, result);
      });
  }
  variables.set(path, state);
  const arrayType = isArray ? ua.VariantArrayType.Array : ua.VariantArrayType.Scalar;
  const own = type === "DateTime" ? new Date(value) : value;
  node.setValueFromSource({ dataType: type, arrayType, value: own }, ua.StatusCodes[status], new Date(time ?? Date.now()));
}

function addMethod(path, { inputs, status }) {
  methods.set(path, { inputs, status });
  const { componentOf, ...own } = place(path);
  const inputArguments = Object.entries(inputs).map(([name, type]) => ({ name, dataType: ua.DataType[type] }));
  namespace()
    .addMethod(componentOf, { ...own, inputArguments, outputArguments: [] })
    .bindMethod((given, context, done) => {
      calls.push([path, ...given.map((each) => each.value)]);
      if (status) done(null, { statusCode: ua.StatusCodes[status] });
    });
}

const certificates = new ua.OPCUACertificateManager({
  rootFolder: "pki",
  automaticallyAcceptUnknownCertificate: true,
});

serve({
  async start(port, options) {
    server = new ua.OPCUAServer({
      port,
      host: "127.0.0.1",
      hostname: "127.0.0.1",
      serverInfo: { applicationUri: "urn:peer" },
      serverCertificateManager: certificates,
      securityPolicies: [ua.SecurityPolicy.None, ua.SecurityPolicy.Basic256Sha256, ua.SecurityPolicy.Aes256_Sha256_RsaPss],
      userManager: { isValidUser: (name, password) => name === "operator" && password === "open sesame" },
      serverCapabilities: {
        minSupportedSampleRate: 0,
        maxSessions: 100,
        maxMonitoredItems: 1e6,
        maxMonitoredItemsPerSubscription: 1e6,
      },
      maxConnectionsPerEndpoint: 100,
      ...options,
    });
    await server.initialize();
    for (const [path, state] of variables) put(path, state);
    for (const [path, method] of methods) addMethod(path, method);
    await server.start();
    return server.getCertificate().toString("hex");
  },
  async stop() {
    clearInterval(ticker);
    await server.shutdown(0);
  },
  set(changes) {
    for (const [path, state] of changes) put(path, state);
  },
  count(milliseconds) {
    clearInterval(ticker);
    ticker = setInterval(() => {
      const time = Date.now();
      for (const [path, state] of variables) put(path, { ...state, value: state.value + 1, time });
    }, milliseconds);
  },
  limit(changes) {
    ua.Subscription.maxNotificationPerPublishHighLimit = changes;
  },
  trust(all) {
    certificates.automaticallyAcceptUnknownCertificate = all;
  },
  method: addMethod,
  written: () => written,
  calls: () => calls,
  messages: () => sessions().flatMap((s) => s.publishEngine.subscriptions).reduce((sum, s) => sum + s.subscriptionDiagnostics.dataChangeNotificationsCount, 0),
  channels: () => sessions().map(({ channel }) => channel && [ua.MessageSecurityMode[channel.securityMode], channel.securityPolicy.split("#")[1]]),
  sessions: () => server.currentSessionCount,
});
