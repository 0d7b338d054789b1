use backtrail_agents::SideFormat;
use backtrail_testkit::Sandbox;

use crate::{claude, sample, sample_path};

#[test]
fn a_real_subagent_is_described_by_its_files() {
    let files = claude().side_files(&sample_path("delegated.jsonl")).unwrap();
    let [transcript, meta] = &files[..] else { panic!("expected two files") };
    let bare = claude().subagent(&transcript.name, None).unwrap();
    assert_eq!((&*bare.agent_id, &bare.meta_name), ("a54bd1aa4988e2086", &meta.name));
    assert_eq!(claude().subagent(&transcript.name, Some(b"{\"torn")), Some(bare));
    assert_eq!(claude().subagent(&meta.name, None), None);

    let content = sample(&format!("delegated/{}", meta.name));
    let full = claude().subagent(&transcript.name, Some(content.as_bytes())).unwrap();
    assert_eq!(
        [full.tool_use_id, full.agent_type, full.description].map(Option::unwrap),
        ["toolu_911bda6ddcff7ad613609678", "general-purpose", "Delegated task"]
    );
}

#[test]
fn nested_files_are_listed_and_links_are_not() {
    let sandbox = Sandbox::new();
    let transcript = sandbox.path("s.jsonl");
    assert_eq!(claude().side_files(&transcript).unwrap(), []);
    let script = "mkdir -p s/subagents/flow s/tool-results; cd s
        touch subagents/flow/agent-b.jsonl tool-results/a.txt tool-results/b.json
        ln -s ../../home tool-results/folder; ln -s a.txt tool-results/link";
    sandbox.shell(sandbox.root(), script).success();
    let files = claude().side_files(&transcript).unwrap();
    assert_eq!(
        files.iter().map(|file| (file.name.as_str(), file.format)).collect::<Vec<_>>(),
        [
            ("subagents/flow/agent-b.jsonl", SideFormat::JsonLines),
            ("tool-results/a.txt", SideFormat::Text),
            ("tool-results/b.json", SideFormat::Json),
        ]
    );
    assert_eq!(files[1].path, sandbox.path("s/tool-results/a.txt"));
    assert_eq!(claude().subagent(&files[0].name, None).unwrap().agent_id, "b");
}
