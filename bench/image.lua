-- Times what a data loader does to one 500x375 photograph, on one thread. Each figure is the best
-- of five rounds, in processor time, and includes collecting the garbage.

local image = require("image")

torch.setnumthreads(1)
torch.manualSeed(1)
local picture = image.scale(image.lena(), 500, 375):add(0.03, torch.randn(3, 375, 500)):float()
local bytes = picture:clone():clamp(0, 1):mul(255):byte()
local jpeg, png = image.compressJPG(picture, 90), image.compressPNG(picture)

local cases = {
  { "decode JPEG to float", image.decompress, jpeg, 3, "float" },
  { "decode PNG to float", image.decompress, png, 3, "float" },
  { "scale float to 341x256", image.scale, picture, 341, 256 },
  { "scale bytes to 341x256", image.scale, bytes, 341, 256 },
  { "scale float to 341x256, bicubic", image.scale, picture, 341, 256, "bicubic" },
  { "crop 224x224", image.crop, picture, "c", 224, 224 },
  { "hflip", image.hflip, picture },
  { "rotate, bilinear", image.rotate, picture, 0.2, "bilinear" },
  { "rgb2yuv", image.rgb2yuv, picture },
}

for _, case in ipairs(cases) do
  local best = math.huge
  for _ = 1, 5 do
    local start = os.clock()
    for _ = 1, 10 do
      case[2](table.unpack(case, 3))
    end
    collectgarbage()
    best = math.min(best, (os.clock() - start) / 10)
  end
  print(("%-34s %6.2f ms"):format(case[1], best * 1000))
end
