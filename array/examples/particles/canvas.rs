//! Draws points with wgpu. Nothing here knows of cluda.

/// The picture's width and height. wgpu copies rows of a multiple of 256 bytes.
pub const SIDE: usize = 256;
const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::R8Unorm;

const SHADERS: &str = "
@vertex fn place(@location(0) at: vec2f) -> @builtin(position) vec4f { return vec4f(at, 0, 1); }
@fragment fn shade() -> @location(0) vec4f { return vec4f(1.0 / 255); }";

pub struct Canvas {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipeline: wgpu::RenderPipeline,
    texture: wgpu::Texture,
}

impl Canvas {
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(SHADERS.into()),
        });
        let add = wgpu::BlendComponent { dst_factor: wgpu::BlendFactor::One, ..Default::default() };
        let blend = Some(wgpu::BlendState { color: add, alpha: add });
        let topology = wgpu::PrimitiveTopology::PointList;
        let pipeline = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: wgpu::VertexState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &[Some(wgpu::VertexBufferLayout {
                    array_stride: 8,
                    step_mode: wgpu::VertexStepMode::Vertex,
                    attributes: &wgpu::vertex_attr_array![0 => Float32x2],
                })],
            },
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                targets: &[Some(wgpu::ColorTargetState { blend, ..FORMAT.into() })],
            }),
            primitive: wgpu::PrimitiveState { topology, ..Default::default() },
            depth_stencil: None,
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        });
        let texture = device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width: SIDE as u32, height: SIDE as u32, ..Default::default() },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: FORMAT,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
            view_formats: &[],
            texture_binding_view_dimension: None,
        });
        Self { device: device.clone(), queue: queue.clone(), pipeline, texture }
    }

    /// Counts the points in each pixel, up to 255. Their coordinates go from -1 to 1.
    pub fn draw(&self, points: &wgpu::Buffer, pixels: &wgpu::Buffer) {
        let mut commands = self.device.create_command_encoder(&Default::default());
        let mut pass = commands.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &self.texture.create_view(&Default::default()),
                depth_slice: None,
                resolve_target: None,
                ops: Default::default(),
            })],
            ..Default::default()
        });
        pass.set_pipeline(&self.pipeline);
        pass.set_vertex_buffer(0, points.slice(..));
        pass.draw(0..(points.size() / 8) as u32, 0..1);
        drop(pass);
        let layout =
            wgpu::TexelCopyBufferLayout { bytes_per_row: Some(SIDE as u32), ..Default::default() };
        let to = wgpu::TexelCopyBufferInfo { buffer: pixels, layout };
        commands.copy_texture_to_buffer(self.texture.as_image_copy(), to, self.texture.size());
        self.queue.submit([commands.finish()]);
    }
}
