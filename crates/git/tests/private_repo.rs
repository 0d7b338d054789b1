use std::io::Read as _;

use backtrail_git::*;
use backtrail_testkit::Sandbox;

fn open(sandbox: &Sandbox, format: ObjectFormat) -> PrivateRepo {
    PrivateRepo::open(&sandbox.env(), &sandbox.path("own.git"), format).expect("it can be created")
}

fn noise(rng: &mut fastrand::Rng, length: usize) -> Vec<u8> {
    (0..length).map(|_| rng.u8(..)).collect()
}

#[test]
fn git_accepts_our_packs_in_both_formats() {
    for format in [ObjectFormat::Sha1, ObjectFormat::Sha256] {
        let sandbox = Sandbox::new();
        let repo = open(&sandbox, format);
        let mut rng = fastrand::Rng::with_seed(1);
        let blobs = [0, 1, 15, 16, 2047, 2048, 70_000, 900_000].map(|n| noise(&mut rng, n));

        let mut pack = repo.pack(Effort::Fast).unwrap();
        let mut tree = Tree::default();
        for (number, blob) in blobs.iter().enumerate() {
            let id = pack.add_stream(blob.len() as u64, &blob[..]).unwrap();
            assert_eq!(pack.add(Kind::Blob, blob).unwrap(), id);
            assert_eq!(pack.add_stream(blob.len() as u64, &blob[..]).unwrap(), id);
            tree.set(format!("a.{number}"), Mode::File, id);
        }
        // "a" sorts after "a.0" because it is a directory.
        tree.set("a", Mode::Tree, pack.add(Kind::Tree, &tree.encode()).unwrap());
        let tree = pack.add(Kind::Tree, &tree.encode()).unwrap();
        let commit = Commit::new(tree, vec![], 1_700_000_000, "Subject\n".into());
        let id = pack.add(Kind::Commit, &commit.encode()).unwrap();
        pack.finish().unwrap();
        repo.write_ref("refs/backtrail/deep/name", id).unwrap();

        repo.git().args(["fsck", "--strict", "--full"]).run().unwrap();
        let mut objects = repo.objects();
        assert_eq!(objects.commit(id).unwrap(), commit);
        for (number, blob) in blobs.iter().enumerate() {
            let entry = objects.find(tree, format!("a/a.{number}").as_bytes()).unwrap().unwrap();
            assert_eq!(&objects.blob(entry.id).unwrap(), blob);
        }
    }
}

#[test]
fn content_that_changes_its_length_leaves_the_pack_whole() {
    let sandbox = Sandbox::new();
    let repo = open(&sandbox, ObjectFormat::Sha1);
    let large = noise(&mut fastrand::Rng::with_seed(2), 600_000);
    let mut pack = repo.pack(Effort::Thorough).unwrap();
    let kept = pack.add(Kind::Blob, b"kept").unwrap();
    for claimed in [599_999, 600_001] {
        assert!(matches!(pack.add_stream(claimed, &large[..]), Err(Error::LengthChanged)));
    }
    assert!(pack.finish().unwrap() < 100);
    repo.git().args(["fsck", "--full"]).run().unwrap();
    assert_eq!(repo.objects().blob(kept).unwrap(), b"kept");
}

#[test]
fn a_reader_survives_half_read_and_missing_objects() {
    let sandbox = Sandbox::new();
    let repo = open(&sandbox, ObjectFormat::Sha1);
    let mut pack = repo.pack(Effort::Fast).unwrap();
    let id = pack.add(Kind::Blob, b"some content").unwrap();
    pack.finish().unwrap();

    let mut objects = repo.objects();
    objects.open(id).unwrap().unwrap().read_exact(&mut [0; 4]).unwrap();
    let absent = ObjectFormat::Sha1.hash(Kind::Blob, b"absent");
    assert!(matches!(objects.blob(absent), Err(Error::Missing { .. })));
    assert!(matches!(objects.tree(id), Err(Error::WrongKind { .. })));
    assert_eq!(objects.size(id).unwrap(), Some(12));
    assert_eq!(objects.blob(id).unwrap(), b"some content");
}

#[test]
fn merging_packs_keeps_unreachable_objects() {
    let sandbox = Sandbox::new();
    let repo = open(&sandbox, ObjectFormat::Sha1);
    let write = |number: u8| {
        let mut pack = repo.pack(Effort::Fast).unwrap();
        let id = pack.add(Kind::Blob, &[number]).unwrap();
        pack.finish().map(|_| id).unwrap()
    };
    let ids: Vec<_> = (0..60).map(write).collect();
    repo.merge_packs().unwrap();
    assert!(backtrail_fs::list_dir(&repo.dir().join("objects/pack")).unwrap().len() < 10);
    let mut objects = repo.objects();
    assert!(ids.iter().all(|id| objects.size(*id).unwrap() == Some(1)));
}

#[test]
fn refs_work_after_git_has_packed_them() {
    let sandbox = Sandbox::new();
    let repo = open(&sandbox, ObjectFormat::Sha1);
    let mut pack = repo.pack(Effort::Fast).unwrap();
    let commit = Commit::new(pack.add(Kind::Tree, b"").unwrap(), vec![], 0, "x\n".into());
    let id = pack.add(Kind::Commit, &commit.encode()).unwrap();
    pack.finish().unwrap();
    repo.write_ref("refs/heads/a", id).unwrap();
    repo.git().args(["pack-refs", "--all"]).run().unwrap();

    assert_eq!(repo.read_ref("refs/heads/a").unwrap(), Some(id));
    repo.delete_ref("refs/heads/a").unwrap();
    assert_eq!(repo.read_ref("refs/heads/a").unwrap(), None);
}
