-- Colour spaces, kernels, filters and display grids of the image package.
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
local rgb, grey = torch.rand(3, 3, 4), torch.rand(5, 6)
rgb[{{}, 1, 1}], rgb[{{}, 1, 2}], rgb[{{}, 1, 3}] = 0, 0.02, 1
local bytes = torch.rand(3, 3, 4):mul(256):byte()

for _, name in ipairs({'rgb2y', 'rgb2yuv', 'yuv2rgb', 'rgb2hsl', 'hsl2rgb', 'rgb2hsv', 'hsv2rgb', 'rgb2lab', 'rgb2nrgb'}) do
  show(name, image[name](rgb))
end
show('lab2rgb', image.lab2rgb(image.rgb2lab(rgb):mul(0.9)))
for _, name in ipairs({'rgb2y', 'hsl2rgb', 'rgb2hsv', 'hsv2rgb'}) do
  show(name, image[name](bytes))
end
for _, count in ipairs({2, 5, 6, 7, 8, 13}) do
  show('jetColormap', image.jetColormap(count))
  show('colormap', image.colormap(count))
end
show('y2jet', image.y2jet(torch.Tensor({{1, 4, 2}, {8, 3, 3}})))
show('y2jet', image.y2jet(torch.range(1, 5)))
show('gaussian', image.gaussian(), image.gaussian(4, 0.3, 2), image.gaussian(3, 0.5, 2, true))
show('gaussian', image.gaussian({width = 4, height = 2, sigma_horz = 0.4, mean_vert = 0.2}))
show('gaussian', image.gaussian({tensor = torch.FloatTensor(2, 3)}))
show('gaussian1D', image.gaussian1D(), image.gaussian1D(7), image.gaussian1D(4, 0.3, 2, true, 0.4))
show('laplacian', image.laplacian(), image.laplacian(5, 0.3, 2), image.laplacian({size = 4, normalize = true}))
for _, mode in ipairs({'valid', 'full', 'same'}) do
  show('convolve ' .. mode, image.convolve(grey, torch.rand(2, 3), mode))
  show('convolve ' .. mode, image.convolve(rgb, torch.rand(3, 2), mode))
  show('convolve ' .. mode, image.convolve(rgb, torch.rand(3, 2, 2), mode))
end
show('pyramid', unpack(image.gaussianpyramid(torch.rand(1, 6, 8), {1, 0.5, 0.25})))
show('pyramid', unpack(image.gaussianpyramid(grey, {0.7, 0.5})))
local spiky = torch.randn(11, 12):pow(3)
show('lcn', image.lcn(spiky))
show('lcn', image.lcn(spiky:narrow(1, 1, 5), image.gaussian({size = 3, normalize = true})))
local mask, hook = torch.rand(5, 6):gt(0.2):double(), torch.Tensor({{1, 1, 0}})
show('erode', image.erode(mask), image.erode(mask, hook, 0))
show('dilate', image.dilate(1 - mask), image.dilate(1 - mask, hook, 1))
local signed = torch.randn(2, 3)
show('minmax', image.minmax({tensor = signed}), image.minmax({tensor = signed, symm = true}))
show('minmax', image.minmax({tensor = signed, min = 0, max = 0.5}), image.minmax({tensor = signed, min = 0, saturate = true}))
show('minmax', image.minmax({tensor = signed, max = 0.5, saturate = false}), image.minmax({tensor = torch.ones(2, 2)}))
show('minmax', image.minmax({tensor = signed, max = 0.5, symm = true}))
local batch = torch.randn(3, 3, 1, 2)
show('grid', image.toDisplayTensor(batch), image.toDisplayTensor(batch:float(), 2, 2))
show('grid', image.toDisplayTensor({input = batch, padding = 2, scaleeach = true}))
show('grid', image.toDisplayTensor({input = batch, min = -1, max = 1}), image.toDisplayTensor({input = batch, symmetric = true}))
show('grid of grey', image.toDisplayTensor(torch.randn(4, 2, 2)), image.toDisplayTensor(torch.randn(2, 1, 2, 2)))
show('grid of a list', image.toDisplayTensor({input = {signed, signed * 2}}), image.toDisplayTensor({input = {batch[1], batch[2]}}))
show('one image', image.toDisplayTensor(signed), image.toDisplayTensor(batch[1]), image.toDisplayTensor(torch.randn(1, 2, 2)))
show('bytes', image.toDisplayTensor(bytes))
for width = 1, 3 do
  show('drawRect', image.drawRect(torch.zeros(3, 9, 10), 2, 3, 7, 6, {lineWidth = width, color = {51, 0, 0}})[1])
end
show('drawRect', image.drawRect(bytes, 0, 0, 2, 2))
local file = os.tmpname()
for _, format in ipairs({'png', 'ppm'}) do
  image.save(file .. '.' .. format, rgb * 1.2 - 0.1)
  for _, kind in ipairs({'byte', 'float'}) do
    show(format, image.load(file .. '.' .. format, 3, kind), image.load(file .. '.' .. format, 1, kind))
  end
  os.remove(file .. '.' .. format)
end
for _, channels in ipairs({1, 3, 4}) do
  image.save(file .. '.png', torch.rand(channels, 1, 2))
  show('channels', image.load(file .. '.png'), image.load(file .. '.png', 1), image.load(file .. '.png', 3))
end
show('getSize', image.getSize(file .. '.png'))
os.remove(file .. '.png')
os.remove(file)
