//! `ui`: how it starts, and whom and what it refuses.

use std::io::{BufRead as _, BufReader, Read as _, Write as _};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt as _;
use std::process::{Child, Command, Stdio};

use bstr::ByteSlice as _;

use crate::harness::Project;
use crate::shop::shop;

/// A running viewer.
pub(crate) struct Served {
    child: Child,
    host: String,
    token: String,
}

pub(crate) struct Response {
    pub(crate) status: u16,
    /// In lower case.
    pub(crate) headers: String,
    pub(crate) body: Vec<u8>,
}

impl Served {
    pub(crate) fn of(project: &Project) -> Self {
        Self::start(&mut project.command(&["ui", "--no-open"]))
    }

    fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let ["http:", "", host, token, ""] = url.split('/').collect::<Vec<_>>()[..] else {
            panic!("the first line is {url}");
        };
        Self { host: host.into(), token: token.into(), child }
    }

    fn send(&self, method: &str, target: &str, headers: &str) -> Response {
        let (mut stream, mut bytes) = (TcpStream::connect(&self.host).unwrap(), Vec::new());
        let request = format!("{method} {target} HTTP/1.1\r\n{headers}Connection: close\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_end(&mut bytes).unwrap();
        let (head, body) = bytes.split_once_str("\r\n\r\n").unwrap();
        let headers = head.to_str().unwrap().to_lowercase();
        Response { status: headers[9..12].parse().unwrap(), headers, body: body.into() }
    }

    pub(crate) fn get(&self, page: &str) -> Response {
        let page = page.strip_prefix("./").unwrap_or(page);
        self.send("GET", &format!("/{}/{page}", self.token), &format!("Host: {}\r\n", self.host))
    }

    /// The markup of a page, which must be there.
    #[track_caller]
    pub(crate) fn page(&self, page: &str) -> String {
        let response = self.get(page);
        let html = String::from_utf8(response.body).unwrap();
        assert_eq!(response.status, 200, "{page}: {html}");
        html
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

#[test]
fn a_request_needs_the_token_a_local_host_and_a_reading_method() {
    let project = Project::plain();
    let viewer = Served::of(&project);
    let (token, local) = (&*viewer.token, "Host: localhost:1\r\n");
    assert!(viewer.host.starts_with("127.0.0.1:"));
    assert_eq!(token.len(), 32);
    assert_ne!(token, Served::of(&project).token);

    let right = format!("/{token}/commits");
    let status = |method, target: &str, headers| viewer.send(method, target, headers).status;
    assert_eq!(status("GET", &right, local), 200);
    let wrong = [&token[1..], &format!("{token}0"), &"0".repeat(32), "", "."];
    for target in wrong.map(|wrong| format!("/{wrong}/commits")) {
        assert_eq!(status("GET", &target, local), 403, "{target}");
    }
    for target in ["/", "/commits", "/viewer.js", &format!("/commits?token={token}")] {
        assert_eq!(status("GET", target, local), 403, "{target}");
    }
    for host in [
        "",
        "Host: other.invalid\r\n",
        "Host: localhost.other.invalid\r\n",
        "Host: localhost:1@other.invalid\r\n",
        "Host: localhost\r\nHost: other.invalid\r\n",
    ] {
        assert_eq!(status("GET", &right, host), 403, "{host}");
    }
    assert_eq!(status("GET", &format!("http://other.invalid{right}"), local), 403);
    for method in ["POST", "PUT", "DELETE", "OPTIONS"] {
        assert_eq!(status(method, &right, local), 405, "{method}");
    }
    let head = viewer.send("HEAD", &right, local);
    assert_eq!((head.status, head.body.len()), (200, 0));
}

#[test]
fn every_response_has_the_policy_and_no_page_is_kept_or_holds_the_token() {
    let project = Project::plain();
    let viewer = Served::of(&project);
    let refusal = viewer.send("GET", "/", "Host: localhost\r\n");
    for response in [viewer.get("commits"), viewer.get("nothing"), refusal] {
        for header in [
            "content-security-policy: default-src 'none'; script-src 'self'; style-src 'self';",
            "frame-ancestors 'none'",
            "x-content-type-options: nosniff",
            "referrer-policy: no-referrer",
            "cache-control: no-store",
        ] {
            assert!(response.headers.contains(header), "{header} in {}", response.headers);
        }
        assert!(!response.body.contains_str(&viewer.token));
    }
}

#[test]
fn only_tracked_files_in_the_work_tree_are_read() {
    let project = shop();
    project.write("lib/a.txt", "Tracked\n");
    project.shell("echo Private >~/a.txt; ln -s ~/a.txt link");
    project.commit_all("Add more");
    project.shell("echo Private >untracked; rm -r lib; ln -s ~ lib");
    let viewer = Served::of(&project);
    let outside = project.sandbox().home().join("a.txt").display().to_string();
    for path in
        ["untracked", "../a.txt", &outside, ".git/config", "lib/a.txt", "*", "--help", "%00"]
    {
        for page in ["blame", "why"] {
            let response = viewer.get(&format!("{page}?line=1&path={path}"));
            assert_eq!(response.status, 404, "{page} {path}");
        }
    }
    assert!(viewer.page("blame?path=lib/a.txt&rev=HEAD").contains("Tracked"));
    assert!(!viewer.page("blame?path=link").contains("Private"));
    assert!(!viewer.page("files").contains("untracked"));
    assert_eq!(viewer.get("../a.txt").status, 404);
}

#[test]
fn a_revision_is_never_an_option() {
    let project = Project::plain();
    let viewer = Served::of(&project);
    let pages = [
        "commits?rev",
        "commit?id",
        "review?base",
        "review?base=HEAD&head",
        "files?rev",
        "blame?path=README&rev",
    ];
    for page in pages {
        for revision in ["--output=written", "--all", "%5EHEAD", "HEAD..HEAD", "HEAD:README"] {
            assert_eq!(viewer.get(&format!("{page}={revision}")).status, 404, "{page} {revision}");
        }
        assert_eq!(viewer.get(&format!("{page}=a%00")).status, 400, "{page}");
    }
    assert!(!project.path("written").exists());
}

#[test]
fn a_bad_address_gets_a_page_that_names_the_cause() {
    let project = shop();
    let (viewer, id) = (Served::of(&project), &project.json(&["search", "Round"])[0]["session_id"]);
    let id = id.as_str().unwrap();
    for (page, status, cause) in [
        ("session", 400, "It has no `id`."),
        ("session?id=nobody", 404, "There is no session `nobody`."),
        (&format!("session?id={id}&turn=3"), 404, "has only 2 turns."),
        (&format!("session?id={id}&turn=-1"), 400, "The `turn` cannot be `-1`."),
        (&format!("session?id={id}&from=99"), 404, "Turn 1 is not so long."),
        (&format!("message?id={id}&turn=1&at=99"), 404, "There is no such message."),
        (&format!("image?id={id}&turn=1&line=9&at=0"), 404, "There is no such image."),
        ("?page=0", 400, "The `page` cannot be `0`."),
        ("stats?since=soon", 400, "`soon` is no date, time or age."),
        ("search?q=a&role=boss", 400, "There is no role `boss`."),
        ("blame?path=README&line=2", 404, "The file README has only 1 line."),
        ("commit?id=HEAD&file=9", 404, "There is no such file in this change."),
    ] {
        let response = viewer.get(page);
        assert_eq!(response.status, status, "{page}");
        assert!(response.body.contains_str(cause), "{page}: {}", response.body.as_bstr());
    }
}

#[test]
fn a_port_that_is_taken_is_an_error() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let screen = Project::plain().run(&["ui", "--no-open", "--port", &port]).to_string();
    assert!(screen.contains(&format!("listen on port {port}: Address already in use")), "{screen}");
}

#[test]
fn the_browser_is_given_a_private_file_and_not_the_token() {
    let project = Project::plain();
    project.shell("mkfifo ~/arguments");
    let browser = r#"sh -c 'echo "$@" >~/arguments' sh"#;
    let viewer = Served::start(project.command(&["ui"]).env("BROWSER", browser));
    let arguments = std::fs::read_to_string(project.sandbox().home().join("arguments")).unwrap();
    let door = project.state("viewer.html");
    assert_eq!(arguments.trim(), door.to_str().unwrap());
    assert_eq!(door.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let url = format!("url=http://{}/{}/", viewer.host, viewer.token);
    assert!(project.read(&door).contains(&url));
}
