/** CEL selectors and what they say of one device. The differential test puts the same to kube-scheduler. */
export const DEVICE = {
  name: 'gpu-0',
  attributes: {
    model: { string: 'NVIDIA H100' },
    index: { int: 3 },
    healthy: { bool: true },
    driverVersion: { version: '550.54.15' },
    address: { string: '10.1.2.3' },
    'resource.kubernetes.io/pcieRoot': { string: 'pci0000:00' },
  },
  capacity: { memory: { value: '80Gi' } },
};

const A = 'device.attributes["gpu.example.com"]';
const MEMORY = 'device.capacity["gpu.example.com"].memory';

export const TRUE_OF_DEVICE = [
  'device.driver == "gpu.example.com"',
  `${A}.model == 'NVIDIA H100' && ${A}.index + 1 == 4 && ${A}.healthy`,
  `${A}.healthy`,
  `${A}.index != "3" && ${A}.index < 3.5 && -${A}.index == -3 && ${A}.index in [1, 3]`,
  'device.attributes["resource.kubernetes.io"].pcieRoot.startsWith("pci")',
  `has(${A}.model) && !has(${A}.colour) && !has(device.attributes["other.com"].model)`,
  `"model" in ${A} && device.attributes["other.com"].size() == 0`,
  `${A}.?colour.orValue("red") == "red" && ${A}[?"index"].hasValue()`,
  `${A}.?index.optMap(i, i * 2).value() == 6 && !${A}.?colour.optFlatMap(c, optional.of(c)).hasValue()`,
  '!optional.ofNonZeroValue("").hasValue() && optional.none().or(optional.of(1)).value() == 1',
  `${A}.colour == "red" || true`,
  `cel.bind(gpu, ${A}, gpu.index > 2 ? gpu.healthy : false)`,
  `// a comment\r\n(${A}.index) == (0x3) // another`,
  `${MEMORY}.compareTo(quantity("80Gi")) == 0 && ${MEMORY} == quantity("81920Mi")`,
  `${MEMORY}.isGreaterThan(quantity("80G")) && ${MEMORY}.isLessThan(quantity("0.1Ti"))`,
  `${MEMORY}.sub(quantity("79Gi")).add(1).asInteger() == 1073741825`,
  '!quantity("500m").isInteger() && quantity("1500m").asApproximateFloat() == 1.5',
  'isQuantity("1e3") && !isQuantity("1 GB") && sign(quantity("-1")) == -1',
  `${A}.driverVersion.isGreaterThan(semver("550.9.0")) && ${A}.driverVersion.major() == 550`,
  `${A}.driverVersion == semver("550.54.15") && ${A}.driverVersion != semver("550.54.16")`,
  'semver("1.0.0-rc.2").isLessThan(semver("1.0.0-rc.10")) && semver("1.0.0-1").isLessThan(semver("1.0.0-a"))',
  'semver("1.0.0-rc").compareTo(semver("1.0.0")) == -1 && semver("1.0.0+a") == semver("1.0.0+b")',
  '!isSemver("v1.2") && isSemver("v1.2", true) && semver("v01.2", true).minor() == 2',
  `${A}.model.matches("(?i)^nvidia [ah]100$") && matches(${A}.model, r"\\d{3}")`,
  `${A}.model.find("[0-9]+") == "100" && "a1b22".findAll("[0-9]+") == ["1", "22"]`,
  `${A}.model.lowerAscii().replace(" ", "-") == "nvidia-h100" && "aaa".replace("a", "b", 2) == "bba"`,
  `${A}.model.split(" ")[1].charAt(0) == "H" && ${A}.model.indexOf("H") == 7`,
  '"gpu-%d %s".format([3, "x"]) == "gpu-3 x" && strings.quote("a") == "\\"a\\""',
  '[1, 2, 3].all(x, x > 0) && [1, 2].exists_one(x, x == 2) && [1, 2].map(x, x > 1, x * 2) == [4]',
  `${A}.exists(name, name == "index") && [1, 2, 3].filter(x, x % 2 == 1).size() == 2`,
  '{"a": 1, "b": 2}.exists(k, v, k == "b" && v == 2) && [5, 6].all(i, v, v == i + 5)',
  '[5, 6].transformList(i, v, i + v) == [5, 7] && {"a": 1}.transformMap(k, v, v + 1)["a"] == 2',
  '{"a": "b"}.transformMapEntry(k, v, {v: k})["b"] == "a" && [1, 1].existsOne(i, v, i == v)',
  '[1, 2, 2].isSorted() && [1, 2].sum() == 3 && [2, 1].min() == 1 && [1, 2, 2].lastIndexOf(2) == 2',
  'sets.contains([1, 2], [2]) && sets.equivalent([1, 1], [1]) && !sets.intersects([1], [2])',
  `cidr("10.1.0.0/16").containsIP(${A}.address) && ip(${A}.address).family() == 4 && !isIP("010.1.1.1")`,
  'string(cidr("10.1.2.3/8").masked()) == "10.0.0.0/8" && ip("::1").isLoopback() && ip.isCanonical("fe80::1")',
  'url("https://example.com:443/a b?k=1").getPort() == "443" && url("/p").getScheme() == "" && !isURL("p")',
  '!format.dns1123Label().validate("gpu-0").hasValue() && format.named("uuid").value().validate("x").hasValue()',
];

/** The API server of 1.34 lacks these functions, or cannot bound their cost. */
export const TRUE_AFTER_1_34 = [
  '["a", "b"].join("_") == "a_b"',
  '[3, 1, 3].distinct().sort().reverse() == [3, 1] && [[1], [2]].flatten().slice(1, 2) == [2]',
  'lists.range(3).sortBy(x, -x) == [2, 1, 0]',
];
