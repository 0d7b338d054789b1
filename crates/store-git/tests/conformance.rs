use backtrail_checkpoint::conformance;
use backtrail_git::ObjectFormat;
use backtrail_store_git::GitStore;
use backtrail_testkit::Sandbox;

#[test]
fn the_git_store_keeps_the_contract() {
    conformance::check(|| {
        let sandbox = Sandbox::new();
        move || GitStore::open(&sandbox.env(), sandbox.root(), ObjectFormat::Sha1).unwrap()
    })
    .unwrap();
}
