use std::path::PathBuf;

use glam::{DVec3, Vec2, Vec3, Vec4, vec3};
use image::{Rgb, RgbImage};
use tempfile::TempDir;

use super::{room::Exhibit, space::Space, *};
use crate::{
    base::{color::to_linear, file::CachedFile, lock},
    model::{
        Mesh,
        baked::{Alpha, Baked, Batch},
        filter::{FILTER_GAIN, FILTER_NAME, FilterLayout, PRELOAD_NAME},
        glb::{self, Textures},
        texture::{Texture, TextureInfo, Transparency},
        update::PartLayout,
    },
};

struct Rig {
    room: Room,
    folder: TempDir,
}

/// A triangle that covers the centre of the view.
fn pane(distance: f32, color: Vec4, alpha: Alpha) -> Batch {
    let corners = [(-1.0, -1.0), (1.0, -1.0), (0.0, 1.0)];
    Batch {
        alpha,
        mesh: Mesh {
            positions: corners.map(|(x, y)| vec3(x, y, -distance)).into(),
            normals: vec![Vec3::Z; 3],
            uvs: vec![Vec2::ZERO; 3],
            colors: vec![color; 3],
            indices: vec![0, 1, 2],
            ..Mesh::default()
        },
        ..Batch::default()
    }
}

impl Rig {
    fn new() -> Self {
        Self {
            room: Room::new(),
            folder: tempfile::tempdir().unwrap(),
        }
    }

    /// Two grey pixels, one above the other.
    fn picture(&self, halves: [u8; 2]) -> PathBuf {
        let [top, bottom] = halves;
        let path = self.folder.path().join(format!("{top}-{bottom}.png"));
        let picture = RgbImage::from_fn(1, 2, |_, row| Rgb([halves[row as usize]; 3]));
        picture.save(&path).unwrap();
        path
    }

    fn image(&self, grey: u8) -> CachedFile {
        CachedFile::new(&format!("{grey}-{grey}.png"), self.picture([grey; 2]), ())
    }

    /// Its origin is this far ahead.
    fn show(&self, batches: Vec<Batch>, filter: Option<FilterLayout>, ahead: f32) -> Arc<Exhibit> {
        let baked = Baked {
            batches,
            filter,
            ..Baked::default()
        };
        let bytes = glb::write(&baked, PartLayout::Merged, Textures::Beside, DVec3::ZERO);
        let file = self.folder.path().join("model.glb");
        std::fs::write(&file, bytes.unwrap()).unwrap();
        let world = Space::new(Some(self.room.root.clone()), Affine3A::IDENTITY);
        let space = Space::new(Some(world), Affine3A::from_translation(Vec3::NEG_Z * ahead));
        self.room.load(space, &file).unwrap()
    }

    /// A grey pane, with its filter switched on but without a picture.
    fn show_filtered(&self, light: f32, texture: Option<u8>) -> Arc<Exhibit> {
        let texture = texture.map(|grey| Texture {
            file: self.image(grey),
            sampler: Default::default(),
            info: TextureInfo {
                size: [1, 2],
                transparency: Transparency::None,
                file_bytes: 0,
                pixel_count: 2,
                source: 0,
                mean: [0.0; 3],
            },
        });
        let batch = Batch {
            texture: texture.map(Arc::new),
            filter_uvs: vec![Vec2::splat(0.5); 3],
            ..pane(2.0, Vec3::splat(light).extend(1.0), Alpha::Opaque)
        };
        let layout = FilterLayout {
            placeholder: self.image(1),
            carries_light: true,
        };
        let model = self.show(vec![batch], Some(layout), 0.0);
        let filter = model.part(FILTER_NAME).unwrap();
        lock(&filter.changes).color = Some(Vec3::splat(FILTER_GAIN).extend(1.0));
        self.room.place(&filter.space, Affine3A::IDENTITY);
        model
    }

    fn give(&self, model: &Exhibit, part: &str, halves: [u8; 2]) {
        for parameter in ["diffuse", "emission"] {
            let (part, file) = (model.part(part).unwrap(), self.picture(halves));
            self.room.set_picture(&part, parameter, &file).unwrap();
        }
    }

    fn centre(&self) -> [u8; 3] {
        let lens = Lens {
            size: [1, 1],
            vertical_fov_degrees: 10.0,
        };
        self.room
            .draw(lens, super::Blending::Exact)
            .get_pixel(0, 0)
            .0
    }

    /// The red of the centre, in this frame and the next two.
    fn reds(&self) -> [u8; 3] {
        [(); 3].map(|()| {
            let red = self.centre()[0];
            self.room.tick();
            red
        })
    }
}

#[test]
fn a_filter_multiplies_and_adds_but_leaves_black_black() {
    // 137 multiplies by 1 and 188 by 2. As an addition, 188 is a half.
    for (light, texture, halves, seen) in [
        (to_linear(100.0 / 255.0), None, [137, 0], 100),
        (0.25, None, [188, 0], 188),
        (0.25, None, [0, 188], 188),
        (0.0001, None, [137, 188], 0),
        (1.0, Some(0), [137, 188], 188),
        (2.0, Some(137), [137, 0], 188),
    ] {
        let rig = Rig::new();
        let model = rig.show_filtered(light, texture);
        rig.give(&model, FILTER_NAME, halves);
        assert_eq!(rig.reds()[2], seen, "{light} {texture:?} {halves:?}");
        assert_eq!(rig.room.status().triangles, 1);
    }
}

#[test]
fn a_filter_is_missing_for_two_frames_unless_its_picture_was_preloaded() {
    let rig = Rig::new();
    let model = rig.show_filtered(0.25, None);
    rig.give(&model, FILTER_NAME, [188, 0]);
    assert_eq!(rig.reds(), [137, 137, 188]);
    rig.give(&model, PRELOAD_NAME, [0, 50]);
    assert_eq!(rig.reds(), [188; 3]);
    rig.give(&model, FILTER_NAME, [0, 50]);
    assert_eq!(rig.reds(), [50; 3]);
}

#[test]
fn a_filter_touches_nothing_that_is_in_front_of_it() {
    for (alpha, seen) in [(Alpha::Mask(1), 255), (Alpha::Blend, 188)] {
        let rig = Rig::new();
        let _front = rig.show(vec![pane(1.0, Vec4::ONE.with_w(0.5), alpha)], None, 0.0);
        let model = rig.show_filtered(0.25, None);
        rig.give(&model, FILTER_NAME, [0, 0]);
        assert_eq!(rig.reds()[2], seen);
    }
}

#[test]
fn the_status_tells_of_a_frame_with_too_many_triangles_once() {
    let rig = Rig::new();
    let show = || rig.show(vec![pane(1.0, Vec4::ONE, Alpha::Opaque)], None, 0.0);
    let (old, _new) = (show(), show());
    rig.room.tick();
    drop(old);
    rig.room.tick();
    let range = |status: room::Status| [status.fewest_triangles, status.most_triangles];
    assert_eq!(range(rig.room.status()), [1, 2]);
    assert_eq!(range(rig.room.status()), [1, 1]);
}

#[test]
fn a_part_blinks_until_its_picture_has_loaded_and_for_ever_if_the_file_goes_before_that() {
    let rig = Rig::new();
    let model = rig.show(vec![pane(2.0, Vec4::ONE, Alpha::Opaque)], None, 0.0);
    let give = |name: &str| {
        let file = rig.folder.path().join(name);
        RgbImage::from_pixel(8, 8, Rgb([200; 3]))
            .save(&file)
            .unwrap();
        rig.room
            .set_picture(&model.part("part 0").unwrap(), "diffuse", &file)
            .unwrap();
        file
    };
    let after_five_frames = || {
        (0..5).for_each(|_| rig.room.tick());
        let status = rig.room.status();
        (status.pictures, status.blinks, rig.centre())
    };
    give("kept.jpg");
    assert_eq!(after_five_frames(), (1, 2, [200; 3]));
    std::fs::remove_file(give("gone.png")).unwrap();
    assert_eq!(after_five_frames(), (1, 7, [0; 3]));
}
