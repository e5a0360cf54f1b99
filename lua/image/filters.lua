-- Convolution, its usual kernels, and what is built on it.

local arguments = require("image.arguments")
local geometry = require("image.geometry")
local torch = require("torch")

local ipairs, type, unpack = ipairs, type, table.unpack
local extent, fail, number, show =
  arguments.extent, arguments.fail, arguments.number, arguments.show

---@class image
local filters = {}

local BELL_1D = { "size", "sigma", "amplitude", "normalize", "mean", "tensor" }
local BELL_2D = { unpack(BELL_1D, 1, 4) }
for name in ("width height sigma_horz sigma_vert mean_horz mean_vert tensor"):gmatch("%S+") do
  BELL_2D[#BELL_2D + 1] = name
end

---Half the squared distance of each sample from the mean, in standard deviations.
---@param op string
---@param size any
---@param sigma any as a share of the size
---@param mean any likewise
---@return torch.Tensor
local function exponents(op, size, sigma, mean)
  size = arguments.integer(op, "the size", size or 3, 1)
  local spread = number(op, "sigma", sigma) * size
  if spread == 0 then
    fail(op, "sigma must not be 0")
  end
  local centre = number(op, "the mean", mean or 0.5) * size + 0.5
  return torch.DoubleTensor():range(1, size):add(-centre):div(spread):pow(2):div(2)
end

---@param op string
---@param options table
---@param sigma number the default
---@return torch.Tensor
local function exponents2D(op, options, sigma)
  local height, width = options.height or options.size, options.width or options.size
  if options.tensor then
    height, width = extent(arguments.image(op, options.tensor))
  end
  sigma = options.sigma or sigma
  local down = exponents(op, height, options.sigma_vert or sigma, options.mean_vert)
  local across = exponents(op, width, options.sigma_horz or sigma, options.mean_horz)
  return across:repeatTensor(down:size(1), 1):addr(down, across:clone():fill(1))
end

---@param op string
---@param options table
---@param kernel torch.Tensor with a peak of 1
---@return torch.Tensor
local function finishKernel(op, options, kernel)
  kernel:mul(number(op, "the amplitude", options.amplitude or 1))
  if options.normalize then
    kernel:div(kernel:sum())
  end
  if torch.type(options.tensor) == "torch.ByteTensor" then
    kernel:round():clamp(0, 255)
  end
  return (options.tensor or torch.Tensor(kernel:size())):copy(kernel)
end

---`([size, sigma, amplitude, normalize, mean, tensor])` As `image.gaussian`, for a vector.
---@param ... any size, sigma, amplitude, normalize, mean, tensor; or a table of them
---@return torch.Tensor
function filters.gaussian1D(...)
  local options = arguments.named("gaussian1D", BELL_1D, ...)
  local size = options.tensor and options.tensor:nElement() or options.size
  local bell = exponents("gaussian1D", size, options.sigma or 0.25, options.mean):neg():exp()
  return finishKernel("gaussian1D", options, bell)
end

---`([size, sigma, amplitude, normalize, width, height, sigma_horz, sigma_vert, mean_horz,
---mean_vert, tensor])`
---A Gaussian kernel. The arguments go in order, or by name in one table.
---
---- `size`: 3 by default; `width` and `height` override it.
---- `sigma`, 0.25 by default, and the means, 0.5, are shares of the size.
---- `amplitude` is the peak, 1 by default. With `normalize`, the sum is 1 instead.
---- `tensor` receives the result, and sets the size.
---@param ... any size, sigma, amplitude, normalize, width, height, sigma_horz, sigma_vert,
---mean_horz, mean_vert, tensor; or a table of them
---@return torch.Tensor
function filters.gaussian(...)
  local options = arguments.named("gaussian", BELL_2D, ...)
  return finishKernel("gaussian", options, exponents2D("gaussian", options, 0.25):neg():exp())
end

---`(arguments...)` The Laplacian of a Gaussian. It takes the arguments of `image.gaussian`, with a
---`sigma` of 0.1 by default.
---@param ... any as for `gaussian`
---@return torch.Tensor
function filters.laplacian(...)
  local options = arguments.named("laplacian", BELL_2D, ...)
  local negated = exponents2D("laplacian", options, 0.1):neg()
  return finishKernel("laplacian", options, torch.exp(negated):cmul(negated:add(1)))
end

---`([dst,] src, kernel [, mode])`
---Convolves an image. A 2-D kernel is applied to each channel, and a 3-D one has a plane for each.
---`mode` is "valid", the default, which shrinks the image, "full", which grows it, or "same".
---@param ... any
---@return torch.Tensor
function filters.convolve(...)
  local dst, src, kernel, mode = arguments.destination("convolve", 2, 3, ...)
  local height, width = extent(arguments.image("convolve", src))
  if not torch.isTensor(kernel) or kernel:dim() < 2 then
    fail("convolve", "expected a kernel of at least 2 dimensions, got %s", show(kernel))
  end
  mode = arguments.choice("convolve", "the mode", mode, { "valid", "full", "same" })
  local image, rows, columns = arguments.native(src), extent(kernel)
  if mode == "valid" and (rows > height or columns > width) then
    fail("convolve", "the kernel, %s, is larger than the image, %s", show(kernel), show(src))
  end
  kernel = kernel:typeAs(image)
  if kernel:dim() == 2 and image:dim() == 3 then
    kernel = kernel:repeatTensor(image:size(1), 1, 1)
  elseif
    kernel:dim() > 2 and (image:dim() == 2 or kernel:size(kernel:dim() - 2) ~= image:size(1))
  then
    fail(
      "convolve",
      "the kernel, %s, needs a plane for each channel of %s",
      show(kernel),
      show(src)
    )
  end
  local result = torch.conv2(image, kernel, mode == "valid" and "V" or "F")
  if mode == "same" then
    local dim = result:dim()
    result =
      result:narrow(dim - 1, (rows + 1) // 2, height):narrow(dim, (columns + 1) // 2, width)
  end
  return arguments.deliver(dst, result, src)
end

---`([list,] src, scales)` A list of images at these scales, each blurred and resized from the one
---before. The tensors of `list` are reused.
---@param ... any `dst` is a list whose tensors are reused
---@return torch.Tensor[]
function filters.gaussianpyramid(...)
  local levels, src, scales = ...
  if scales == nil then
    levels, src, scales = {}, ...
  end
  local height, width = extent(arguments.image("gaussianpyramid", src))
  if type(levels) ~= "table" or type(scales) ~= "table" then
    fail("gaussianpyramid", "expected [a list,] an image and a list of scales")
  end
  local blur = filters.gaussian({ size = 3, normalize = true })
  for i, scale in ipairs(scales) do
    scale = number("gaussianpyramid", "a scale", scale)
    local level = geometry.scale(src, width * scale, height * scale, "simple")
    levels[i] = arguments.deliver(levels[i], level, src)
    src = filters.convolve(level, blur, "same")
  end
  return levels
end

---Local contrast normalisation of a grey image. The result is smaller, as a valid convolution's is.
---@param src torch.Tensor
---@param kernel? torch.Tensor a 9x9 Gaussian by default
---@return torch.Tensor
function filters.lcn(src, kernel)
  local height, width = extent(arguments.image("lcn", src))
  if src:nElement() ~= height * width then
    fail("lcn", "expected a grey image, got %s", show(src))
  end
  kernel = kernel or filters.gaussian({ size = 9, sigma = 1.591 / 9, normalize = true })
  local image = src:double():reshape(height, width)
  image:add(-image:mean()):div(image:std())
  local mean = filters.convolve(image, kernel)
  local deviation = filters.convolve(torch.pow(image, 2), kernel):addcmul(-1, mean, mean)
  deviation:cmax(1):sqrt()
  local rows, columns = extent(kernel)
  local inner =
    image:narrow(1, rows // 2 + 1, mean:size(1)):narrow(2, columns // 2 + 1, mean:size(2))
  return (inner - mean):cdiv(deviation):typeAs(src)
end

---@param op string
---@param src torch.Tensor
---@param kernel torch.Tensor?
---@param outside number
---@return torch.Tensor padded so that a valid convolution has the size of `src`
---@return torch.Tensor kernel
local function padFor(op, src, kernel, outside)
  local height, width = extent(arguments.image(op, src))
  kernel = kernel and arguments.image(op, kernel):double() or torch.DoubleTensor(3, 3):fill(1)
  local rows, columns = extent(kernel)
  if src:dim() ~= 2 or kernel:dim() ~= 2 or rows * columns % 2 == 0 then
    fail(
      op,
      "expected an HxW image and a kernel with odd sides, got %s and %s",
      show(src),
      show(kernel)
    )
  end
  local padded = torch.DoubleTensor(height + rows - 1, width + columns - 1)
  padded:fill(number(op, "the padding", outside))
  padded:narrow(1, rows // 2 + 1, height):narrow(2, columns // 2 + 1, width):copy(src)
  return padded, kernel
end

---Binary erosion: 1 where the image is 1 under all of the kernel.
---@param src torch.Tensor zeros and ones
---@param kernel? torch.Tensor 3x3 ones by default
---@param outside? number the value beyond the edges; 1 by default
---@return torch.Tensor
function filters.erode(src, kernel, outside)
  local padded, shape = padFor("erode", src, kernel, outside or 1)
  return torch.conv2(padded, shape):eq(shape:sum()):typeAs(src)
end

---Binary dilation: 1 where the image is 1 under any of the kernel.
---@param src torch.Tensor zeros and ones
---@param kernel? torch.Tensor 3x3 ones by default
---@param outside? number the value beyond the edges; 0 by default
---@return torch.Tensor
function filters.dilate(src, kernel, outside)
  return torch.xcorr2(padFor("dilate", src, kernel, outside or 0)):gt(0):typeAs(src)
end

return filters
