// peer.js URL: the service as a Node program uses it. It takes the commands of client.c.
'use strict';
const { once } = require('events');
const readline = require('readline');
const WebSocket = require('ws');

const FRAME_SIZE = 4096;
const WRITE_SIZE = 65536;
const SAMPLE = 'head -n1 /proc/stat; sleep 0.2; head -n1 /proc/stat; cat /proc/meminfo; df -Pk /';

const sandbox = `${process.argv[2]}/api/v1/sandboxes/id-0`;
const http = require(sandbox.startsWith('https') ? 'https' : 'http');
const agent = new http.Agent({ keepAlive: true });
const headers = { Authorization: `Bearer ${process.env.MIOSA_API_KEY}` };

let session, socket, owed = 0, onPaid;

async function call(method, path, body) {
    const request = http.request(sandbox + path, { method, agent, headers });
    const [response] = await once(request.end(JSON.stringify(body)), 'response');
    let text = '';
    for await (const part of response) text += part;
    return JSON.parse(text);
}

function expect(size) {
    owed += size;
    return new Promise((resolve) => { onPaid = resolve; });
}

function exchange(input, outputSize) {
    socket.send(Buffer.from(input));
    return expect(outputSize);
}

async function timed(work) {
    const start = process.hrtime.bigint();
    await work();
    return Number(process.hrtime.bigint() - start) / 1e9;
}

async function connect() {
    session = await call('POST', '/terminal', { cols: 120, rows: 30 });
    socket = new WebSocket(`${session.ws_url}?session_id=${session.session_id}`,
        'miosa-terminal-v1', { headers, perMessageDeflate: false });
    socket.on('message', (output) => {
        owed -= output.length;
        if (owed === 0) onPaid();
    });
    await expect(1);
}

async function sendAll(size) {
    const frame = Buffer.alloc(FRAME_SIZE, 'x');
    const swallowed = expect(1);
    for (let sent = FRAME_SIZE; sent <= size; sent += FRAME_SIZE) {
        if (sent % WRITE_SIZE) socket.send(frame);
        else await new Promise((resolve) => socket.send(frame, resolve));
    }
    await swallowed;
}

const commands = {
    open: async () => [await timed(connect)],
    download: async (size) => [await timed(() => exchange(`flood ${size}\n`, size))],
    sample: async () => [await timed(() => call('POST', '/exec', { command: SAMPLE }))],
    async close() {
        socket.close();
        await call('DELETE', `/terminal/${session.session_id}`);
        return [];
    },
    async type(count) {
        const durations = [];
        while (count--) durations.push(await timed(() => exchange('x', 1)));
        return durations;
    },
    async upload(size) {
        await exchange(`sink ${size}\n`, 1);
        return [await timed(() => sendAll(size))];
    },
};

(async () => {
    for await (const line of readline.createInterface({ input: process.stdin })) {
        const [verb, number] = line.split(' ');
        console.log((await commands[verb](Number(number))).join(' '));
    }
    process.exit();
})();
