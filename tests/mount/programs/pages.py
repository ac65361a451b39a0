"""pages PORT: pages for the browser's cases. It prints each request."""
import html
import http.server
import sys
import threading
import urllib.parse

PAGES = {
    "/form": """<title>Sign in</title><form method=post action=/welcome>
        <label>Name <input name=name autocomplete=off></label>
        <label>Password <input type=password name=password></label>
        <select name=size aria-label=Size><option value=s>Small<option value=l>Very large</select>
        <label><input type=checkbox name=stay>Stay</label> <button>Sign in</button></form>
        <script>console.log('two\\nlines', 7); console.error('bad'); missing()</script>""",
    "/links": """<title>Links</title><a href=/buttons>Same tab</a>
        <a href=/buttons target=_blank>New tab</a>
        <button onclick="history.pushState(0, '', '/pushed')">Push</button>
        <button onclick="history.replaceState(0, '', '/replaced')">Replace</button>
        <button onclick="hit('links')">Press</button>""",
    "/buttons": "<title>Buttons</title>" + "<button onclick=\"hit('buttons')\">Press</button>" * 9,
    "/rows": "".join(f"<p>row{n} <button onclick=this.parentNode.remove()>Delete</button>"
                     for n in range(3)) + """<div><button onclick="hit('add');
        document.body.insertAdjacentHTML('afterbegin', '<button onclick=hit(0)>New</button>')
        ">Add</button></div>""",
    "/traps": """<input id=user value=ada><input id=off disabled><input id=unseen hidden>
        <input id=fixed readonly value=kept><input id=day type=date aria-label=Day>
        <input id=count type=number value=1><div id=notes contenteditable>old</div>
        <input id=box type=checkbox disabled><input id=radio type=radio checked>
        <select id=menu onchange="hit(value); selectedIndex = 0"><option>-<option>go
        <option disabled>no</select> <p id=total>Total:&nbsp;5</p><div id=host></div>
        <button onclick="document.title = prompt('Who?')" id=who>Who</button>
        <button onclick=hit(0) disabled>Off</button>
        <div style=position:relative><button onclick=hit(0)>Under</button>
        <button onclick=hit(0) style="position:absolute; inset:0">Over</button></div>
        <iframe src=/frame></iframe><p style=height:3000px></p>
        <button onclick="hit('far')">Far</button><script>host.attachShadow({mode: 'open'})
        .innerHTML = '<p>shade <button onclick=this.remove()>Drop</button>'.repeat(2)</script>""",
    "/frame": "<p>framed <button onclick=this.remove()>Remove</button>" * 2
              + "<input aria-label=Inner oninput=parent.document.title=value>",
    "/dialog": """<button onclick="hit('ask'); document.title = confirm('Sure?\\nurl x')">Ask
        </button>""",
    "/hostile": """<p id=p></p><script>
        const text = 'a\\nurl evil\\n\\n\\x1b[2J\\x9b1m\\0\\u2028z';
        p.style.whiteSpace = 'pre'; p.textContent = text; console.log(text);
        const rename = () =>
            Object.defineProperty(document, 'title', {value: text + '\\ud800' + 'é'.repeat(9000)});
        throw text</script>""",
    "/long": "".join(f"<p>line {n} é" for n in range(3000)) + "<p>the end",
    "/scriptless": "<title>Quiet</title><a href=/buttons>Go</a>",
    "/endless": "<title>Endless</title><button onclick=\"hit('endless')\">Press</button>"
                + " " * 4096,
}
HEAD = """<!doctype html><meta charset=utf-8><link rel=icon href=data:,><script>
    function hit(name) { const call = new XMLHttpRequest();
        call.open('GET', '/hit/' + name, false); call.send() }</script>"""
RELEASED = threading.Event()


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Cache-Control", "no-store")
        if self.path == "/scriptless":
            self.send_header("Content-Security-Policy", "sandbox")
        self.end_headers()
        self.wfile.write((HEAD + body).encode())
        if self.path == "/endless":
            threading.Event().wait()

    def do_GET(self):
        if self.path == "/held":
            print("holding", flush=True)
            RELEASED.wait()
        elif self.path == "/release":
            RELEASED.set()
        self.answer(PAGES.get(self.path, f"<p>{html.escape(self.path)}"))

    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"])).decode()
        threading.Event().wait(0.4)  # a slow server, whose answer a read must wait for
        self.answer("<title>Welcome</title>" + "".join(
            f"<pre>{name}=({html.escape(value)})</pre>"
            for name, value in urllib.parse.parse_qsl(form)))

    def log_message(self, *_):
        print(self.command, self.path, flush=True)


http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
