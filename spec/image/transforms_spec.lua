-- The numbers are pinned by spec/conformance/scripts/image_*.lua. These cover the rest.

if require("spec.support.lacks")("image") then
  return
end

local image = require("image")
local refuses = require("spec.support.refuses")
local support = require("spec.support")

describe("image transforms", function()
  for _, target in ipairs(support.targets("all")) do
    it("keep the type and device of a " .. target.name, function()
      local src = target.tensor({ { 0, 8 }, { 4, 12 } }):t()
      for result, expected in pairs({
        [image.scale(src, 3, 2)] = { { 0, 2, 4 }, { 8, 10, 12 } },
        [image.hflip(src)] = { { 4, 0 }, { 12, 8 } },
        [image.vflip(src)] = { { 8, 12 }, { 0, 4 } },
        [image.crop(src, 1, 0, 2, 2)] = { { 4 }, { 12 } },
        [image.translate(src, 1, 0)] = { { 0, 0 }, { 0, 8 } },
        [image.rotate(src, math.pi / 2)] = { { 4, 12 }, { 0, 8 } },
        [image.convolve(src, torch.ones(1, 2))] = { { 4 }, { 20 } },
      }) do
        assert.equal(target.type, result:type())
        assert.all_close(expected, result)
      end
    end)
  end

  it("may write over their source, in a view", function()
    for name, extra in pairs({
      hflip = {},
      vflip = {},
      rotate = { 1 },
      translate = { 1, 1 },
      rgb2hsv = {},
    }) do
      local batch = torch.rand(3, 2, 4, 5)
      local view, other = batch:select(2, 1), batch:select(2, 2):clone()
      local expected = image[name](view:clone(), table.unpack(extra))
      assert.equal(view, image[name](view, view, table.unpack(extra)))
      assert.all_close(expected, batch:select(2, 1))
      assert.all_close(other, batch:select(2, 2))
    end
  end)

  it("never return their source's memory", function()
    local src = torch.ones(3, 4, 4)
    image.crop(src, 0, 0, 4, 4):zero()
    image.scale(src, 4, 4):zero()
    image.toDisplayTensor(src):zero()
    image.drawRect(src, 1, 1, 3, 3):zero()
    assert.equal(1, src:min())
  end)

  it("keep a flat image flat at any size", function()
    for _, mode in ipairs({ "bilinear", "bicubic", "simple" }) do
      for from = 1, 19 do
        for to = 1, 19 do
          local scaled = image.scale(torch.ByteTensor(from, 20 - from):fill(201), to, 20 - to, mode)
          assert.same({ 201, 201 }, { scaled:min(), scaled:max() })
        end
      end
    end
  end)

  it("keep an infinity to the pixels that it covers", function()
    local scaled = image.scale(torch.Tensor({ { 1, 3, math.huge, 0 } }), 2, 1)
    assert.all_close({ { 2, math.huge } }, scaled)
  end)

  it("read inside the image whatever the field holds", function()
    local field = torch.Tensor({ 0 / 0, math.huge, -1e30 }):repeatTensor(2, 1, 1)
    local src = torch.Tensor({ { 1, 2 }, { 3, 4 } })
    for _, mode in ipairs({ "simple", "bilinear", "bicubic", "lanczos" }) do
      assert.all_close({ { 0, 4, 1 } }, image.warp(src, field, mode))
      assert.all_close({ { 9, 9, 9 } }, image.warp(src, field, mode, true, "pad", 9))
    end
  end)

  it("centre a Laplacian that is not square", function()
    local kernel = image.laplacian({ width = 5, height = 3 })
    assert.equal(1, kernel[2][3])
    assert.all_close(kernel, image.vflip(image.hflip(kernel)), 1e-12)
  end)

  it("name what is wrong", function()
    local rgb = torch.zeros(3, 4, 6)
    refuses("image.scale: expected an HxW or CxHxW image, got nil", image.scale, nil, 2)
    refuses("the width must be at least 0, got -2", image.scale, rgb, -2, 2)
    refuses("expected a finite number as the height", image.scale, rgb, 2, 1 / 0)
    refuses("expected a size such as 64", image.scale, rgb, "big")
    refuses("one of bilinear, bicubic, simple, got 'area'", image.scale, rgb, 2, 2, "area")
    refuses("the channels differ", image.scale, torch.zeros(2, 2), rgb)
    refuses("(2, 0) to (7, 4) is not a part of an image 6 wide", image.crop, rgb, 2, 0, 7, 4)
    refuses("is not a part", image.crop, rgb, "c", 5, 5)
    refuses("expected a 2xHxW field", image.warp, rgb, rgb)
    refuses("needs the border 'pad'", image.warp, rgb, rgb:narrow(1, 1, 2), nil, nil, nil, 1)
    refuses("expected a 3xHxW image, got a 4x6", image.rgb2y, rgb[1])
    refuses("bytes cannot hold this colour space", image.rgb2yuv, rgb:byte())
    refuses("is larger than the image", image.convolve, rgb, torch.ones(5, 5))
    refuses("needs a plane for each channel", image.convolve, rgb, torch.ones(2, 1, 1))
    refuses("levels start at 1", image.y2jet, rgb[1])
    refuses("images 1 and 2 differ in size", image.toDisplayTensor, { rgb, rgb:transpose(2, 3) })
    refuses("three numbers from 0 to 255", image.drawText, rgb, "a", 0, 0, { color = { 1 } })
  end)
end)

describe("image.drawText", function()
  local function inked(text, width, options)
    return image.drawText(torch.ByteTensor(3, 16, width):zero(), text, 0, 0, options)
  end

  it("takes colours beyond 255 on a floating image", function()
    local picture = image.drawText(torch.zeros(3, 9, 9), "a", 0, 0, { color = { 510, 0, 0 } })
    assert.equal(2, picture:max())
  end)

  it("has a different glyph for each ASCII character, and one for all others", function()
    local seen = {}
    for code = 32, 127 do
      local glyph = inked(string.char(code), 6):storage():string()
      assert.is_nil(seen[glyph])
      seen[glyph] = true
    end
    assert.all_close(inked("\127a", 12), inked("éa", 12))
  end)

  it("scales, colours, wraps and clips", function()
    local large = inked("L", 12, { size = 2, color = { 0, 9, 0 }, bg = { 0, 0, 7 } })
    assert.same({ 0, 9 * 44, 7 * (192 - 44) }, large:view(3, -1):double():sum(2):view(3):totable())
    assert.all_close(inked("ab\nc", 14), inked("abc", 14))
    assert.all_close(inked("abc", 18):narrow(3, 1, 14), inked("abc", 14, { wrap = false }))
  end)
end)

describe("the sample pictures", function()
  it("have Torch7's sizes, and survive a file", function()
    assert.same({ 3, 512, 512 }, image.lena():size():totable())
    local grey = image.fabio()
    assert.same({ 257, 271 }, grey:size():totable())
    assert.is_true(grey:std() > 0.1)
    assert.all_close(grey, image.decompress(image.compressPNG(grey))[1])
  end)
end)
