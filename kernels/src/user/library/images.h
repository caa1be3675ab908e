// Images in OpenCL's terms: each comes with a sampler, whose name says what the image holds.
#define CLUDA_SAMPLER(type, name) cluda_sampler_##type##_##name
// Names
#define IMAGE_ARG(type, name) name, CLUDA_SAMPLER(type, name)
% for d, point, vector in [(1, "x", "(float)(x)"), (2, "x, y", "(float2)(x, y)"), (3, "x, y, z", "(float4)(x, y, z, 0)")]
#define IMAGE_${d}D(type, name) __read_only image${d}d_t name, sampler_t CLUDA_SAMPLER(type, name)
%   for type, ending in [("float", "f"), ("int", "i"), ("uint", "ui")]
#define sample_${d}d_${type}(image, ${point}) read_image${ending}(image, CLUDA_SAMPLER(${type}, image), ${vector})
%   endfor
% endfor
