from .operator import operator as operator
