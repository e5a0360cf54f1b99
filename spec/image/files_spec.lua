if require("spec.support.lacks")("image") then
  return
end

local image = require("image")
local refuses = require("spec.support.refuses")
require("spec.support")

-- The JPEG files and interlaced.png hold `ramps`.
local samples = debug.getinfo(1, "S").source:match("^@(.*/)") .. "files/"

local ramps = torch.ByteTensor(3, 12, 20)
for y = 0, 11 do
  for x = 0, 19 do
    ramps[{ {}, y + 1, x + 1 }] = torch.ByteTensor({ x * 12, y * 20, 255 - x * 6 - y * 10 })
  end
end

local function contents(name)
  local file <close> = assert(io.open(name, "rb"))
  return file:read("a")
end

local function tensorOf(bytes)
  return torch.ByteTensor(torch.ByteStorage():string(bytes))
end

describe("image files", function()
  local folder
  before_each(function()
    folder = os.tmpname()
    os.remove(folder)
    paths.mkdir(folder)
  end)
  after_each(function()
    paths.rmall(folder, "yes")
  end)

  local function written(name, bytes)
    local file <close> = assert(io.open(folder .. "/" .. name, "wb"))
    file:write(bytes)
    return folder .. "/" .. name
  end

  it("keep every level through a load and a save, in each type", function()
    local levels = torch.range(0, 255):byte():view(1, 16, 16)
    for _, name in ipairs({ folder .. "/a.png", folder .. "/a.PGM" }) do
      image.save(name, levels)
      for _, kind in ipairs({ "float", "double", "byte" }) do
        image.save(name, image.load(name, 1, kind))
        assert.all_close(levels, image.load(name, 1, "byte"))
      end
    end
  end)

  it("are saved from strided tensors, clamped", function()
    image.save(folder .. "/a.png", torch.Tensor({ { -1, 0.5 }, { 0 / 0, 7 } }):t())
    assert.all_close({ { { 0, 0 }, { 127, 255 } } }, image.load(folder .. "/a.png", nil, "byte"))
  end)

  it("load in the default type", function()
    finally(function()
      torch.setdefaulttensortype("torch.DoubleTensor")
    end)
    for _, name in ipairs({ "torch.FloatTensor", "torch.DoubleTensor" }) do
      torch.setdefaulttensortype(name)
      local loaded = image.load(samples .. "interlaced.png")
      assert.equal(name, loaded:type())
      assert.all_close(ramps:double():div(255), loaded, 1e-7)
    end
  end)

  it("load from every kind of PNG", function()
    local function load(name, depth, kind)
      return image.load(samples .. name .. ".png", depth, kind or "byte")
    end
    local colors = { { { 10, 200, 200 } }, { { 20, 100, 100 } }, { { 30, 0, 0 } } }
    assert.all_close(colors, load("palette"))
    assert.all_close(colors, load("palette_alpha", 3))
    assert.all_close({ { 64, 255, 255 } }, load("palette_alpha")[4])
    assert.all_close({ { { 0, 85, 170, 255 } } }, load("two_bits"))
    assert.all_close({ { { 0, 0x12, 255 } } }, load("sixteen_bits"))
    assert.all_close({ { { 1 / 65535, 0x12ff / 65535, 1 } } }, load("sixteen_bits", 1, "double"))
  end)

  it("drop the alpha of grey", function()
    local png = image.compressPNG(ramps:narrow(1, 1, 2))
    assert.all_close(ramps:narrow(1, 1, 2), image.decompress(png, nil, "byte"))
    assert.all_close(ramps[1]:repeatTensor(3, 1, 1), image.decompress(png, 3, "byte"))
  end)

  it("load from progressive, CMYK and grey JPEG", function()
    assert.all_close(ramps, image.load(samples .. "progressive.jpg", 3, "byte"), 0.04)
    assert.all_close(ramps, image.load(samples .. "cmyk.jpg", nil, "byte"), 0.02)
    assert.same({ 3, 12, 20 }, { image.getJPGsize(samples .. "cmyk.jpg") })
    local grey = image.decompressJPG(image.compressJPG(ramps[1], 100), 3, "byte")
    assert.all_close(ramps[1]:repeatTensor(3, 1, 1), grey, 0.01)
  end)

  it("trade size for quality in JPEG", function()
    local noise = torch.rand(1, 300, 300)
    local best = image.compressJPG(noise, 100)
    assert.is_true(best:nElement() > 2 * image.compressJPG(noise):nElement())
    assert.all_close(noise, image.decompress(best), 0.015)
  end)

  it("load from decimal and wide Netpbm, with comments", function()
    local decimal = written("a.pgm", "P2 # grey\r\n2 1\r\n#\r\n4\r\n1 4")
    assert.all_close({ { { 0.25, 1 } } }, image.load(decimal))
    local wide = written("a.ppm", "P6 1 1 1000\n\0\10\1\244\3\232")
    assert.all_close({ 0.01, 0.5, 1 }, image.load(wide):view(3))
    refuses("a sample from 0 to 4 at byte 12", image.load, written("a.pgm", "P2 2 1 4 1 5"))
    assert.all_close({ { { 0.25 } } }, image.load(written("a.pgm", "P5\r\n1 1\r\n4\r\n\1")))
    refuses("more samples than its header", image.load, written("a.pgm", "P2 1 1 4 1 2"))
    refuses("a sample of 9, above", image.load, written("a.pgm", "P5 1 1 4\n\9"))
    refuses("a width from 1", image.load, written("a.pgm", "P5 1.5 1 4\n\0"))
  end)

  it("are known by their content, not their name", function()
    local name = written("a.JPEG", contents(samples .. "interlaced.png"))
    assert.all_close(ramps, image.load(name, 3, "byte"))
  end)

  local encodings = {
    ["baseline JPEG"] = image.compressJPG(ramps):storage():string(),
    ["progressive JPEG"] = contents(samples .. "progressive.jpg"),
    PNG = contents(samples .. "interlaced.png"),
    PPM = "P6\n2 2\n255\n" .. ("x"):rep(12),
  }
  for format, bytes in pairs(encodings) do
    local whole = image.decompress(tensorOf(bytes), 3, "byte")
    local endMarker = ({ PNG = 12, PPM = 0 })[format] or 2 -- its bytes

    it("are refused wherever a " .. format .. " is cut, unless every pixel is there", function()
      for length = 8, #bytes - 1 do
        local ok, result = pcall(image.decompress, tensorOf(bytes:sub(1, length)), 3, "byte")
        if length >= #bytes - endMarker then
          assert.all_close(whole, result)
        else
          assert.is_true(not ok and result:find("it is truncated") ~= nil, length)
        end
      end
      local name = written("cut", bytes:sub(1, -endMarker - 3))
      refuses(name .. ": cannot read this " .. format:match("%u+"), image.load, name)
    end)

    it("give an image or a cause when a byte of a " .. format .. " changes", function()
      for position = 1, #bytes do
        local damaged = tensorOf(bytes)
        damaged[position] = damaged[position] ~ 1 << position % 4
        local ok, result = pcall(image.decompress, damaged, 3, "byte")
        local sound = ok and (format ~= "PNG" or result:equal(whole))
        assert.is_truthy(sound or not ok and result:find("bytes given: %a"), position)
      end
    end)
  end

  -- Where each corner of the stored picture ends up: top left, top right, bottom left, bottom right.
  local CORNERS = { "abcd", "badc", "dcba", "cdab", "acbd", "cadb", "dbca", "bdac" }

  local function corners(picture)
    local found = {}
    for i, name in ipairs({ "a", "b", "c", "d" }) do
      found[name] = picture[{ {}, i > 2 and -1 or 1, i % 2 == 0 and -1 or 1 }]
    end
    return found
  end

  local function exif(order, code)
    local entries = { 0x100, 3, 1, 20, 0, 0x112, 3, 1, code, 0 }
    return (order == "<" and "II" or "MM")
      .. string.pack(order .. "I2I4I2" .. ("I2I2I4I2I2"):rep(2), 42, 8, 2, table.unpack(entries))
      .. "\0\0\0\0"
  end

  local function tagged(format, tiff)
    local bytes = encodings[format]
    if format == "PNG" then -- a wrong checksum on such a chunk only draws a warning
      return bytes:sub(1, 33)
        .. string.pack(">I4c4", #tiff, "eXIf")
        .. tiff
        .. "...."
        .. bytes:sub(34)
    end
    local segment = "\255\225" .. string.pack(">I2", #tiff + 8) .. "Exif\0\0" .. tiff
    return bytes:sub(1, 20) .. segment .. bytes:sub(21)
  end

  for format, order in pairs({ ["baseline JPEG"] = ">", ["progressive JPEG"] = "<", PNG = ">" }) do
    it("are turned upright by the EXIF data of a " .. format, function()
      local stored = image.decompress(tensorOf(encodings[format]), 3, "byte")
      for code, places in ipairs(CORNERS) do
        local name = written("photo", tagged(format, exif(order, code)))
        local pictures = { image.load(name, 3, "byte") }
        if format ~= "PNG" and pcall(require, "graphicsmagick") then
          pictures[2] = require("graphicsmagick").Image(name):toTensor("byte", "RGB", "DHW")
        end
        local size = code >= 5 and { 3, 20, 12 } or { 3, 12, 20 }
        assert.same(size, image.getSize(name):totable())
        for _, picture in ipairs(pictures) do
          assert.same(size, picture:size():totable())
          for i, corner in ipairs({ "a", "b", "c", "d" }) do
            assert.all_close(corners(stored)[places:sub(i, i)], corners(picture)[corner])
          end
        end
      end
      local damaged = tagged(format, exif(order, 6):sub(1, 15))
      assert.all_close(stored, image.decompress(tensorOf(damaged), 3, "byte"))
    end)
  end

  it("are refused past the limit of pixels, before they are decoded", function()
    local bytes = encodings["baseline JPEG"]
    local at = bytes:find("\255\192")
    local huge = bytes:sub(1, at + 4) .. string.pack(">I2I2", 20000, 30000) .. bytes:sub(at + 9)
    local message = "it has 30000 x 20000 pixels, and the limit, image.maxPixels, is 180000000"
    refuses(message, image.load, written("huge.jpg", huge))
    local limit = image.maxPixels
    finally(function()
      image.maxPixels = limit
    end)
    image.maxPixels = 3
    for _, encoded in pairs(encodings) do
      refuses("image.maxPixels, is 3", image.decompress, tensorOf(encoded))
    end
  end)

  it("are refused where libjpeg would make pixels up", function()
    local bytes = encodings["baseline JPEG"]
    local name = written("hole.jpg", bytes:sub(1, -30) .. bytes:sub(-2))
    refuses("hole.jpg: cannot read this JPEG: Corrupt JPEG data: premature end", image.load, name)
  end)

  it("say what they are if they are no image", function()
    for bytes, cause in pairs({
      [""] = "it is empty",
      ["<!DOCTYPE html>"] = "it looks like a web page",
      GIF89a = "it looks like GIF",
    }) do
      refuses(
        "a.jpg: not a JPEG, PNG, PPM or PGM image: " .. cause,
        image.load,
        written("a.jpg", bytes)
      )
    end
    refuses("claims too many pixels", image.load, samples .. "too_large.png")
    refuses("none.png: No such file", image.load, folder .. "/none.png")
    refuses(folder .. ": Is a directory", image.load, folder)
  end)

  it("stay as they were when a save fails", function()
    local name = written("a.jpg", "old")
    refuses("a.jpg: JPEG holds 1 or 3 channels, got 4", image.save, name, torch.zeros(4, 2, 2))
    refuses("Maximum supported image dimension", image.save, name, torch.zeros(1, 70000))
    refuses("expected an HxW or CxHxW image", image.save, name, torch.zeros(2, 3, 2, 2))
    assert.equal("old", contents(name))
    refuses("must end in .png", image.save, folder .. "/a.gif", ramps)
    refuses("none/a.png", image.save, folder .. "/none/a.png", ramps)
  end)

  it("are read and written on several threads at once", function()
    local pool, means = require("threads").Threads(3), {}
    for job = 1, 30 do
      pool:addjob(function()
        local own = require("image")
        local picture = own.scale(ramps + job, 200, 120)
        local bytes = own[job % 2 == 0 and "compressPNG" or "compressJPG"](picture)
        local cut = pcall(own.decompress, bytes:narrow(1, 1, 700))
        return not cut and own.decompress(bytes, 3, "byte")[2]:double():mean()
      end, function(mean)
        means[job] = mean
      end)
    end
    pool:terminate()
    assert.all_close(torch.range(111, 140), means, 0.01)
  end)
end)
