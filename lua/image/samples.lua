-- Torch7's two sample photographs are not ours to ship. These are computed pictures of their sizes.

local color = require("image.color")
local torch = require("torch")

---@class image
local samples = {}

---A colour wheel with ripples that tighten outwards, and a checked corner: it has smooth parts,
---fine detail and hard edges, and no symmetry.
---@param height integer
---@param width integer
---@return torch.Tensor picture 3 x height x width doubles
local function testCard(height, width)
  local y = torch.DoubleTensor():linspace(-0.8, 1.2, height):view(height, 1):repeatTensor(1, width)
  local x = torch.DoubleTensor():linspace(-1.1, 0.9, width):repeatTensor(height, 1)
  local squared = torch.cmul(y, y):addcmul(x, x)
  local checks = torch.floor(y * 10):add(torch.floor(x * 10)):remainder(2)
  checks:cmul(y:gt(0.6):cmul(x:lt(-0.5)):double())
  local hsv = torch.DoubleTensor(3, height, width)
  hsv[1]:atan2(y, x):div(2 * math.pi)
  hsv[2]:sqrt(squared):cmin(0.8)
  hsv[3]:cos(squared * 40):mul(0.2):add(0.75):add(-0.5, checks)
  return color.hsv2rgb(hsv)
end

---@param picture torch.Tensor
---@return torch.Tensor picture in the default type, with the levels that a file could hold
local function asLoaded(picture)
  return torch.Tensor(picture:size()):copy(picture:mul(255):round():div(255))
end

---A computed test card, 3 x 512 x 512, in place of Torch7's photograph.
---@return torch.Tensor picture
function samples.lena()
  return asLoaded(testCard(512, 512))
end

---A grey test card, 257 x 271, in place of Torch7's photograph.
---@return torch.Tensor picture
function samples.fabio()
  return asLoaded(color.rgb2y(testCard(257, 271))[1])
end

return samples
