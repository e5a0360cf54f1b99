if require("spec.support.lacks")("image") then
  return
end

local image = require("image")
local refuses = require("spec.support.refuses")
require("spec.support")

describe("graphicsmagick", function()
  if require("spec.support.lacks")("magick") then
    return
  end
  local gm = require("graphicsmagick")
  local rgb = image.scale(image.lena(), 24, 16):mul(255):byte()

  local function held()
    return gm.Image(rgb, "RGB", "DHW")
  end

  local function planes(picture)
    return picture:toTensor("byte", "RGB", "DHW")
  end

  it("takes and gives tensors in any order and type", function()
    assert.all_close(rgb:permute(2, 3, 1), held():toTensor())
    local swapped = held():toTensor("double", "BGR", "WDH")
    assert.all_close(image.flip(rgb, 1):permute(3, 1, 2):double():div(255), swapped, 1e-6)
    assert.all_close(rgb, planes(gm.Image(swapped, "BGR", "WDH")))
    local rgba = torch.cat(rgb, rgb:narrow(1, 2, 1), 1)
    local png = gm.Image(rgba, "RGBA", "DHW"):depth(8):format("PNG"):toString()
    assert.all_close(
      rgba,
      image.decompress(torch.ByteTensor(torch.ByteStorage():string(png)), nil, "byte")
    )
    assert.matches("Matte", gm.Image():fromString(png):type())
  end)

  it("saves and loads formats that image lacks", function()
    local name = os.tmpname()
    finally(function()
      os.remove(name)
      os.remove(name .. ".bmp")
    end)
    gm.save(name .. ".bmp", rgb)
    assert.same({ width = 24, height = 16, format = "BMP" }, gm.info(name .. ".bmp"))
    assert.all_close(rgb, gm.load(name .. ".bmp", "byte"))
    refuses("load: " .. name .. ": ", gm.load, name)
    refuses("No such file", gm.load, "xc:red")
    refuses("save: " .. name .. ".unknown", gm.save, name .. ".unknown", rgb)
  end)

  it("transforms", function()
    assert.all_close(image.hflip(rgb), planes(held():flop()))
    assert.all_close(image.vflip(rgb), planes(held():flip()))
    assert.all_close(rgb, 255 - planes(held():negate()))
    assert.all_close(image.crop(rgb, 2, 3, 7, 9), planes(held():crop(5, 6, 2, 3)))
    assert.all_close(image.hflip(rgb:transpose(2, 3)), planes(held():rotate(90)))
    assert.all_close(image.scale(rgb, 12, 8), planes(held():size(12, 8, "Box")), 0.005)
    assert.all_close({ 0, 255, 0 }, held():addBorder(1, 2, 0, 1, 0):toTensor()[2][9])
    assert.same({ 12, 8 }, { held():size(12):size() })
    assert.same({ 18, 12 }, { held():size(nil, 12):size() })
    local squared = rgb:double():pow(2):div(255)
    assert.all_close(squared, planes(held():gammaCorrection(0.5)), 0.005)
    local function contrast(picture)
      return planes(picture):double():std()
    end
    assert.is_true(contrast(held():blur(0, 1)) < contrast(held()))
    assert.is_true(contrast(held():sharpen(0, 1)) > contrast(held()))
    assert.is_true(contrast(held():unsharpMask(0, 1, 1, 0)) > contrast(held()))
    assert.equal("Grayscale", held():colorspace("GRAY"):type())
  end)

  it("heeds JPEG's settings", function()
    local function size(factor, quality)
      return select(2, held():format("jpeg"):samplingFactors({ factor, 1, 1 }):toBlob(quality))
    end
    assert.is_true(size(1, 95) > size(2, 95) and size(2, 95) > size(2, 30))
  end)

  it("leaves an image as it was when a clone changes or a load fails", function()
    local picture = held()
    picture:clone():negate()
    for _, format in ipairs({ "JPEG", "PNG" }) do
      local bytes = held():format(format):toBlob()
      refuses("graphicsmagick: fromBlob: ", picture.fromBlob, picture, bytes, #bytes - 40)
    end
    assert.all_close(rgb, planes(picture))
  end)

  it("names what is wrong", function()
    local picture = held()
    refuses("no image has been loaded", picture.flip, gm.Image())
    refuses("invalid option 'Soft'", picture.size, picture, 2, 2, "Soft")
    refuses("at least 1, got -2", picture.size, picture, -2, 2)
    refuses("expected a HWD tensor of RGB", gm.Image, rgb, "RGB", "HWD")
    refuses("an order of D, H and W", picture.toTensor, picture, "byte", "RGB", "CHW")
    refuses("to 1000 as argument 2", picture.blur, picture, 1)
    refuses("a sigma above 0", picture.sharpen, picture, 0, 0)
  end)
end)
