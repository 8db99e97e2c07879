"""An operator's name as people type it, in English or Chinese: `Layer Norm`, `算子: GELU激活函数`."""

import re
import unicodedata
from typing import NamedTuple

from tilewise.pto.generator.functions import find_function

CHINESE = {
    **dict.fromkeys(("矩阵乘法", "矩阵乘", "矩阵相乘", "矩阵乘积", "通用矩阵乘法", "矩陣乘法"), "matmul"),
    **dict.fromkeys(("层归一化", "层标准化", "層歸一化"), "layernorm"),
    **dict.fromkeys(("均方根归一化", "均方根层归一化", "rms归一化"), "rmsnorm"),
    **dict.fromkeys(("加法", "加", "相加"), "add"),
    **dict.fromkeys(("减法", "减", "相减"), "sub"),
    **dict.fromkeys(("乘法", "乘", "相乘"), "mul"),
    **dict.fromkeys(("除法", "除", "相除"), "div"),
    **dict.fromkeys(("均值", "平均值", "求平均"), "mean"),
    **dict.fromkeys(("平方根", "开方"), "sqrt"),
    **dict.fromkeys(("对数", "自然对数"), "log"),
    **{"指数": "exp", "幂": "pow", "平方": "square", "绝对值": "abs", "求和": "sum", "方差": "var"},
    **{"标准差": "std", "双曲正切": "tanh", "误差": "erf", "归一化指数": "softmax"},
    **{"线性整流": "relu", "高斯误差线性单元": "gelu"},
}
_LABEL = r"(?:算子(?:名称|名)?|名称|operator)\s*[:：]"
_FORMULA_LABEL = r"(?:数学|计算)?(?:公式|表达式|formula)\s*[:：]"
_TITLE = re.compile(
    rf"""\s* (?P<label> {_LABEL} )? \s* (?!{_FORMULA_LABEL}) (?P<name> \w[\w -]{{0,40}}? ) \s*
         (?: [。;]?\s*\Z | (?P<rest> [,，;；。]?\s*{_FORMULA_LABEL} | [:：](?!=) | \n ) )""",
    re.VERBOSE | re.IGNORECASE,
)
_DECORATION = re.compile(r"^(?:逐元素|按元素|元素级|向量)|(?:激活|函数|算子|运算|操作|计算)+$")


class Title(NamedTuple):
    function: str
    """The function that it names, in lower case. Empty if it names none."""
    typed: str
    start: int
    end: int
    """Where the formula after it starts, if there is one."""


def _function_named(typed: str) -> str:
    name = _DECORATION.sub("", re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", typed)).lower())
    for form in (name, name.removesuffix("归一化")):
        if key := find_function(form := CHINESE.get(form, form)):
            return key if key.isidentifier() and key.replace("_", "") == form else form
    return ""


def read_title(text: str) -> Title:
    """Returns the name with which a text starts. `x - y` and a bare `gelu` have none."""
    if label := re.match(rf"\s*{_FORMULA_LABEL}", text, re.IGNORECASE):
        return Title("", "", 0, label.end())
    if found := _TITLE.match(text):
        typed, function = found["name"], _function_named(found["name"])
        is_chinese = any(unicodedata.name(char, "").startswith("CJK") for char in typed)
        is_two_words = bool(re.fullmatch(r"[A-Za-z]{3,}[ -][A-Za-z]{3,}", typed)) and not found["rest"]
        has_colon = (found["rest"] or "").strip() != ""
        if found["label"] or is_chinese or has_colon or (is_two_words and function):
            return Title(function, typed, found.start("name"), found.end())
    return Title("", "", 0, 0)
