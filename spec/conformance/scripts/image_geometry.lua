-- Scaling, cropping, flips and warps of the image package.
require 'image'

local function show(label, ...)
  io.write(label)
  for _, t in ipairs({...}) do
    io.write(' ', torch.type(t), '[', table.concat(t:size():totable(), 'x'), ']')
    for _, v in ipairs(t:double():clone():storage():totable()) do
      io.write(string.format(' %.6g', math.abs(v) < 1e-12 and 0 or v))
    end
  end
  io.write('\n')
end
torch.manualSeed(1)
local rgb, grey = torch.rand(3, 4, 5), torch.rand(5, 7)
local bytes = torch.rand(11, 13):mul(256):byte()

for _, mode in ipairs({'bilinear', 'bicubic', 'simple'}) do
  for _, size in ipairs({{3, 2}, {9, 6}, {10, 3}, {1, 1}, {7, 4}}) do
    local label = mode .. ' ' .. size[1] .. ' ' .. size[2]
    show(label, image.scale(grey, size[1], size[2], mode))
    show(label, image.scale(bytes, size[1], size[2], mode))
  end
  show(mode, image.scale(bytes:narrow(1, 1, 3), 20, 4, mode))
  show(mode .. ' transposed', image.scale(rgb:float():transpose(2, 3), 3, 6, mode))
  show(mode .. ' one row', image.scale(grey:narrow(1, 2, 1), 4, 1, mode))
  show(mode .. ' two rows', image.scale(grey:narrow(1, 2, 2), 2, 5, mode))
  show(mode .. ' into', image.scale(torch.Tensor(3, 2, 3), rgb, mode))
end
for _, size in ipairs({4, 4.9, '3', '3x2', '^3', '*0.5', '*2/3', 1}) do
  show('size ' .. size, image.scale(grey, size))
end
show('fractions', image.scale(grey, 3.9, 2.2), image.scale(grey, 0.4, 2))
show('crop', image.crop(rgb, 1, 2, 4, 4), image.crop(bytes, 0.5, 1.5, 3.2, 3.5))
local small, other = torch.Tensor(2, 3), torch.Tensor(2, 2)
image.crop(small, grey, 1, 2)
image.crop(other, grey, 1, 1, 6, 4)
show('crop into', small, other)
for _, place in ipairs({'c', 'tl', 'tr', 'bl', 'br'}) do
  show('crop ' .. place, image.crop(grey, place, 2, 2))
end
show('translate', image.translate(grey, 2, -1), image.translate(rgb, -1.7, 2.7))
show('flips', image.hflip(rgb), image.vflip(grey), image.flip(rgb, 1))
for _, mode in ipairs({'simple', 'bilinear'}) do
  for _, angle in ipairs({0, 0.4, -2, math.pi / 2, math.pi}) do
    show('rotate ' .. mode, image.rotate(grey, angle, mode), image.rotate(rgb:narrow(1, 1, 1):narrow(3, 2, 4), angle, mode))
  end
  show('half-way points', image.rotate(rgb, math.pi / 2))
  show('rotate bytes ' .. mode, image.rotate(bytes, 0.3, mode))
  for _, reach in ipairs({'valid', 'full'}) do
    show('polar ' .. mode .. ' ' .. reach, image.polar(grey:view(1, 5, 7), mode, reach))
    show('logpolar ' .. mode .. ' ' .. reach, image.logpolar(grey:view(1, 5, 7), mode, reach))
  end
end
show('polar into', image.polar(torch.Tensor(3, 5, 2), rgb, 'simple', 'valid'))
local field, matrix = torch.rand(2, 3, 6):mul(5):add(-1), torch.Tensor({{0.9, 0.33}, {-0.21, 1.13}})
for _, mode in ipairs({'simple', 'bilinear', 'bicubic', 'lanczos'}) do
  show('warp ' .. mode, image.warp(grey, field, mode))
  show('warp absolute ' .. mode, image.warp(rgb, field, mode, false, 'pad', 0.5))
  show('affine ' .. mode, image.affinetransform(grey, matrix, mode))
end
show('affine shifted', image.affinetransform(grey, matrix, 'bilinear', torch.Tensor({1, -0.5}), 'pad', 2))
