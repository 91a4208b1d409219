"""Servers on loopback that record who calls them: a fake API server, and an HTTP and SOCKS5 proxy in front of it."""

import contextlib
import datetime
import ipaddress
import itertools
import json
import select
import socket
import socketserver
import ssl
import threading
from http.server import BaseHTTPRequestHandler

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def issue(folder, name, issuer=None, hosts=()):
    """Writes NAME.crt and NAME.key. As in older clusters, nothing has a key identifier."""
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    issuer_name, issuer_key = issuer or (subject, key)
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(issuer_name, subject, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.BasicConstraints(ca=not issuer, path_length=None), critical=True)
    if hosts:
        names = [x509.IPAddress(ipaddress.ip_address(h)) if h[0].isdigit() else x509.DNSName(h) for h in hosts]
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    pem = serialization.Encoding.PEM
    (folder / f"{name}.crt").write_bytes(builder.sign(issuer_key, hashes.SHA256()).public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / f"{name}.key").write_bytes(private)
    return subject, key


class Recorder(socketserver.ThreadingTCPServer):
    """Appends what it sees to `calls`."""

    daemon_threads = True

    def __init__(self, handler, calls, tls=None):
        super().__init__(("127.0.0.1", 0), handler)
        self.calls, self.port, self.upstreams = calls, self.server_address[1], ()
        if tls:
            tls.sni_callback = lambda connection, name, context: setattr(connection, "sni", name)
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def handle_error(self, *_):
        """A client that does not trust us hangs up."""


def server_tls(folder):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.crt", folder / "server.key")
    tls.load_verify_locations(folder / "ca.crt")
    tls.verify_mode = ssl.CERT_OPTIONAL
    return tls


class FakeApiServer(BaseHTTPRequestHandler):
    def do_GET(self):
        call = {"port": self.server.port, "path": self.path.partition("?")[0]}
        for name in {header.lower() for header in self.headers}:
            if name.startswith(("authorization", "impersonate-")):
                call[name] = [value.encode("latin-1").decode() for value in self.headers.get_all(name)]
        if isinstance(self.connection, ssl.SSLSocket):
            peer = self.connection.getpeercert()
            call |= {"certificate": peer and peer["subject"][0][0][1], "sni": getattr(self.connection, "sni", None)}
        self.server.calls.append(call)
        body = json.dumps({"kind": "Status", "message": "hello"}).encode()
        self.send_response(401 if call.get("authorization") == ["Bearer revoked"] else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Tunnel(socketserver.StreamRequestHandler):
    """Whatever host it is asked for, it connects to loopback, and only to a port in the server's `upstreams`."""

    def handle(self):
        if self.rfile.peek(1)[:1] == b"\x05":
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\x05\x00")
            by_name = self.rfile.read(4)[3] == 3
            host = self.rfile.read(self.rfile.read(1)[0]).decode() if by_name else socket.inet_ntoa(self.rfile.read(4))
            port = int.from_bytes(self.rfile.read(2))
            self.server.calls.append({"proxy": "socks", "host": host})
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        else:
            host, port = self.rfile.readline().decode().split()[1].split(":")
            lines = [line.decode().strip().split(": ", 1) for line in itertools.takewhile(bytes.strip, self.rfile)]
            login = {name.lower(): value for name, value in lines}.get("proxy-authorization")
            self.server.calls.append({"proxy": "http", "host": host, "login": login})
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        assert int(port) in self.server.upstreams
        with socket.create_connection(("127.0.0.1", int(port))) as upstream, contextlib.suppress(OSError):
            other = {self.connection: upstream, upstream: self.connection}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(2**16):
                other[ready].sendall(data)
