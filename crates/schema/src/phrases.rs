//! The few words that generated text needs. A language that is not here gets the English ones.

pub(crate) struct Phrases {
    pub(crate) catalog: &'static str,
    pub(crate) optional: &'static str,
    pub(crate) other_keys: &'static str,
    pub(crate) closed: &'static str,
    pub(crate) one_of: &'static str,
    /// Says of an opaque value that its inside is not checked.
    pub(crate) unchecked: &'static str,
    pub(crate) needs_review: &'static str,
    pub(crate) unchanged: &'static str,
    /// Where an archive's snapshot came from.
    pub(crate) archived: &'static str,
    /// Where a release's snapshot came from.
    pub(crate) released: &'static str,
}

pub(crate) fn phrases(language: &str) -> &'static Phrases {
    match &*language.split('-').next().unwrap_or(language).to_ascii_lowercase() {
        "de" => &Phrases {
            catalog: "Katalog der Typen",
            optional: "optional",
            other_keys: "andere Schlüssel",
            closed: "keine anderen Schlüssel",
            one_of: "Eines von",
            unchecked: "Inhalt ungeprüft",
            needs_review: "zu prüfen",
            unchanged: "Keine Wurzel hat sich geändert.",
            archived: "Aus `inventory.json` kopiert, als diese Version die aktuelle war.",
            released: "Aus einem Ordner mit den Wurzeln dieser Veröffentlichung erstellt.",
        },
        "es" => &Phrases {
            catalog: "Catálogo de tipos",
            optional: "opcional",
            other_keys: "otras claves",
            closed: "ninguna otra clave",
            one_of: "Uno de",
            unchecked: "contenido sin comprobar",
            needs_review: "requiere revisión",
            unchanged: "Ninguna raíz ha cambiado.",
            archived: "Copiado de `inventory.json` cuando esta versión era la actual.",
            released: "Creado a partir de una carpeta con las raíces de esta publicación.",
        },
        "fr" => &Phrases {
            catalog: "Catalogue des types",
            optional: "facultatif",
            other_keys: "autres clés",
            closed: "aucune autre clé",
            one_of: "L’un de",
            unchecked: "contenu non vérifié",
            needs_review: "à examiner",
            unchanged: "Aucune racine n’a changé.",
            archived: "Copié de `inventory.json` quand cette version était la version actuelle.",
            released: "Établi à partir d’un dossier contenant les racines de cette publication.",
        },
        "ja" => &Phrases {
            catalog: "型カタログ",
            optional: "省略可",
            other_keys: "その他のキー",
            closed: "その他のキーは不可",
            one_of: "次のいずれか",
            unchecked: "中身は未検査",
            needs_review: "要レビュー",
            unchanged: "変更されたルートはありません。",
            archived: "このバージョンが最新だった時点の `inventory.json` から複製しました。",
            released: "このリリースのルートを含むフォルダーから作成しました。",
        },
        "zh" => &Phrases {
            catalog: "类型目录",
            optional: "可选",
            other_keys: "其他键",
            closed: "不允许其他键",
            one_of: "以下之一",
            unchecked: "内容未检查",
            needs_review: "需要审查",
            unchanged: "没有根发生变化。",
            archived: "复制自此版本为当前版本时的 `inventory.json`。",
            released: "根据包含此发行版各个根的目录生成。",
        },
        _ => &Phrases {
            catalog: "Catalog of types",
            optional: "optional",
            other_keys: "other keys",
            closed: "no other keys",
            one_of: "One of",
            unchecked: "content not checked",
            needs_review: "needs review",
            unchanged: "No root has changed.",
            archived: "Copied from `inventory.json` while this version was the current one.",
            released: "Made from a folder with the roots of this release.",
        },
    }
}
